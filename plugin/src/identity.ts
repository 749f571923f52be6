/** The id of the plugin that this one replaces, so that tool names and profiles carry over. */
export const pluginId = "paperclip-codegraph";

/** Stands for an agent that no rule names, where a board user names none. */
export const unnamedAgent = "paperclip-board";
