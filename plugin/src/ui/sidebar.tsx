import type { PluginSidebarProps } from "@paperclipai/plugin-sdk/ui";

import type { IndexStatus } from "../keys/repositories";
import { describeCompany } from "./describe";
import { useLiveData } from "./hooks";
import { Dot, muted } from "./parts";

function IndexState({ companyId }: { companyId: string }) {
  const { data, error } = useLiveData<IndexStatus>("index-status", companyId, (status) =>
    status?.repositories.some(({ state }) => state === "indexing") ? 3000 : 30_000,
  );
  if (!data && !error) return null;
  const { tone, text } = data && !error ? describeCompany(data) : ({ tone: "off", text: "State unknown" } as const);
  return (
    <div
      role="status"
      aria-label="CodeGraph"
      title={error ?? data?.error}
      style={{ display: "flex", alignItems: "baseline", gap: 14, padding: "6px 12px 6px 20px", fontSize: 13 }}
    >
      <Dot tone={tone} />
      <div>
        CodeGraph
        <div style={muted}>{text}</div>
      </div>
    </div>
  );
}

export function CodeGraphSidebar({ context: { companyId } }: PluginSidebarProps) {
  return companyId && <IndexState key={companyId} companyId={companyId} />;
}
