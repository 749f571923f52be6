export { SettingsPage } from "./settings-page";
export { CodeGraphSidebar } from "./sidebar";
