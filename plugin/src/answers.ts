// What regate answers, as far as the plugin reads it.

export interface Override {
  enabled?: boolean;
}

export interface Governance {
  enabled: boolean;
  defaultProjectKey?: string;
  projects?: Record<string, { path: string }>;
  projectsByPaperclipProject?: Record<string, Override>;
  agents?: Record<string, Override>;
}

export interface CallAnswer {
  decisionId: string;
  projectKey: string;
  result: { content?: { text?: string }[]; isError?: boolean };
}

export interface Explanation {
  allowed: boolean;
  reasonCode: string;
  message: string;
  projectKey?: string;
  appliedScopes?: string[];
  allowedTools?: string[];
  deniedTools?: string[];
  effectiveTools?: string[];
  trace: { scope: string; effect: string }[];
}

export interface Repository {
  projectKey: string;
  /** Set for a project's workspace. */
  projectId?: string;
  repositoryKey: string;
  name: string;
  originName?: string;
  state: "not_indexed" | "indexing" | "ready" | "failed" | "path_invalid";
  indexed: boolean;
  indexPermitted: boolean;
  files: number;
  indexedAt?: string;
  message?: string;
}

export interface Switch {
  /** Says which rule switches it off. */
  off?: string;
  projectKey?: string;
}

export interface Overview {
  enabled: boolean;
  configured: boolean;
  host: { codegraph: string; autoInstall: boolean; autoIndex: boolean; defaults: object };
  repositories: Repository[];
  agents: Record<string, Switch>;
  projects: Record<string, Switch>;
}

export interface EffectiveSettings {
  allowedProjectRoots: string[];
  workspaces: Record<string, string>;
}

export interface AuditEvent {
  id: string;
  createdAt: string;
  action: string;
  agentId?: string;
  runId?: string;
  tool?: string;
  details: {
    decision?: string;
    reasonCode?: string;
    projectKey?: string;
    appliedScopes?: string[];
    door?: string;
    outcome?: string;
    errorCode?: string;
    durationMs?: number;
    resultChars?: number;
    filesServed?: string[];
  };
}
