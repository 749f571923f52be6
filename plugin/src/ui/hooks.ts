import { usePluginData, usePluginToast } from "@paperclipai/plugin-sdk/ui";
import { useEffect, useState } from "react";

const changed = "regate:changed";

/** A data key, read again after each change and on a timer. The last answer stays meanwhile. */
export function useLiveData<Data>(key: string, companyId: string, everyMs: (data: Data | null) => number) {
  const result = usePluginData<Data>(key, { companyId });
  const [last, setLast] = useState(result.data);
  if (result.data && result.data !== last) setLast(result.data);
  const interval = everyMs(last);
  useEffect(() => {
    const refresh = () => result.refresh();
    const timer = setInterval(() => {
      if (!document.hidden) refresh();
    }, interval);
    window.addEventListener(changed, refresh);
    return () => {
      clearInterval(timer);
      window.removeEventListener(changed, refresh);
    };
  }, [interval, key, companyId]);
  return { data: last, error: result.error?.message };
}

/** Runs a change, and shows its failure, or the detail of its answer, in a toast. */
export function useChange(subject: string) {
  const toast = usePluginToast();
  const [busy, setBusy] = useState(false);
  const run = async (change: Promise<unknown>) => {
    setBusy(true);
    try {
      const { ok, detail } = ((await change) ?? {}) as { ok?: boolean; detail?: string };
      if (detail) toast({ title: subject, body: detail, tone: ok === false ? "error" : "info" });
    } catch (error) {
      toast({ title: subject, body: (error as { message: string }).message, tone: "error" });
    }
    setBusy(false);
    window.dispatchEvent(new Event(changed));
  };
  return { busy, run: (change: Promise<unknown>) => void run(change) };
}
