import { spawn } from "node:child_process";
import { openSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { eventually, freePort, giveToPaperclip, paperclipUser, request, required, stop, writeFiles } from "./system";

/** Starts Paperclip with a home folder, ports and database of its own, so that it meets no other. */
export async function startPaperclip(interrupted: AbortSignal) {
  const userHome = join(required("REGATE_TEST_WORK"), "home");
  const home = join(userHome, ".paperclip");
  const port = await freePort();
  const config = {
    $meta: { version: 1, updatedAt: new Date().toISOString(), source: "onboard" },
    database: { mode: "embedded-postgres", embeddedPostgresPort: await freePort(), backup: { enabled: false } },
    logging: { mode: "file" },
    server: { deploymentMode: "local_trusted", host: "127.0.0.1", port },
    telemetry: { enabled: false },
  };
  writeFiles(home, { "instances/default/config.json": JSON.stringify(config) });
  giveToPaperclip(userHome);

  const log = join(required("REGATE_TEST_WORK"), "paperclip.log");
  const output = openSync(log, "w");
  const program = join(required("PAPERCLIP_INSTALL"), "node_modules/paperclipai/dist/index.js");
  const env = {
    HOME: userHome,
    TMPDIR: userHome,
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    PAPERCLIP_NO_BROWSER: "1",
    PAPERCLIP_TELEMETRY_DISABLED: "1",
    PAPERCLIP_UPDATE_CHECK: "0",
    PAPERCLIP_ANNOUNCEMENTS_ENABLED: "false",
    npm_config_offline: "true",
    npm_config_audit: "false",
  };
  const server = spawn(process.execPath, [program, "onboard", "--yes", "--no-install-service"], {
    cwd: userHome,
    env,
    stdio: ["ignore", output, output],
    detached: true,
    ...paperclipUser,
  });
  const url = `http://127.0.0.1:${port}`;
  try {
    await eventually(async () => {
      if (server.exitCode === null && !interrupted.aborted) await request("GET", `${url}/api/plugins`);
    }, 300_000);
    if (server.exitCode !== null || interrupted.aborted) throw new Error("it ended");
  } catch (cause) {
    await stop(server);
    throw new Error(`Paperclip did not start:\n${readFileSync(log, "utf8").slice(-3000)}`, { cause });
  }
  return { server, url, home, log };
}
