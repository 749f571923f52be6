import type { PaperclipPluginManifestV1 } from "@paperclipai/plugin-sdk";

import { description, version } from "../package.json";
import tools from "./generated/tools.json";
import { pluginId } from "./identity";
import { settingsSchema } from "./settings";

const manifest: PaperclipPluginManifestV1 = {
  id: pluginId,
  apiVersion: 1,
  version,
  displayName: "CodeGraph",
  description,
  author: "regate",
  categories: ["connector", "workspace"],
  capabilities: [
    "activity.log.write",
    "agent.tools.register",
    "agents.read",
    "companies.read",
    "events.subscribe",
    "http.outbound",
    "instance.settings.register",
    "plugin.state.read",
    "plugin.state.write",
    "projects.read",
    "secrets.read-ref",
    "ui.sidebar.register",
  ],
  entrypoints: { worker: "./dist/worker.js", ui: "./dist/ui" },
  instanceConfigSchema: settingsSchema,
  tools,
  ui: {
    slots: [
      { type: "settingsPage", id: "codegraph-settings", displayName: "CodeGraph", exportName: "SettingsPage" },
      { type: "sidebar", id: "codegraph-sidebar", displayName: "CodeGraph", exportName: "CodeGraphSidebar" },
    ],
  },
};

export default manifest;
