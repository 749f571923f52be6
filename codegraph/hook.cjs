// Loaded into `codegraph serve`, so that regate can update the index in the
// running process. Starting `codegraph sync` for each save costs half a second.
"use strict";

const { accessSync } = require("node:fs");
const Module = require("node:module");
const { setTimeout: sleep } = require("node:timers/promises");
const { getHeapStatistics } = require("node:v8");

// The indexer logs its memory every few hundred files. Node would read that from /proc, which the sandbox hides.
process.memoryUsage = Object.assign(
  () => {
    const { total_heap_size: heapTotal, used_heap_size: heapUsed, external_memory: external } = getHeapStatistics();
    return { rss: process.memoryUsage.rss(), heapTotal, heapUsed, external, arrayBuffers: 0 };
  },
  { rss: () => process.resourceUsage().maxRSS * 1024 },
);

let generation = 0;

/** @param {string} text */
const failure = (text) => ({ isError: true, content: [{ type: "text", text: `regate hook: ${text}` }] });

/**
 * Throws unless the index is this folder's own, whole and sound.
 * @param {any} graph
 */
function verify(graph) {
  if (graph.getProjectRoot() !== process.cwd()) throw new Error("the index belongs to another folder");
  const state = graph.getIndexState();
  if (state === "indexing" || state === "failed") throw new Error(`the index is half built (${state})`);
  const verdict = graph.db.getDb().prepare("PRAGMA quick_check(1)").get().quick_check;
  if (verdict !== "ok") throw new Error(`the index is damaged: ${verdict}`);
}

/**
 * Writes a copy of the index, without the names and the pages that deleted files have left in it.
 * @param {any} graph
 * @param {string} file
 */
function snapshot(graph, file) {
  const db = graph.db.getDb();
  db.exec("DELETE FROM name_segment_vocab WHERE name NOT IN (SELECT name FROM nodes)");
  db.prepare("VACUUM INTO ?").run(file);
  return { content: [] };
}

/**
 * @param {any} handler
 * @param {{open?: boolean, paths?: string[], snapshot?: string}} order No paths means every file.
 */
async function obey(handler, order) {
  // The server's own catch-up hides its failures, so it is only waited for.
  await handler.catchUpGate;
  const graph = handler.getCodeGraph();
  if (order.snapshot) return snapshot(graph, order.snapshot);
  if (order.open) verify(graph);
  await graph.sync({ paths: order.paths });
  generation++;
  // Until a worker is up, a slow query would run on this thread and block the others.
  while (handler.queryPool?.healthy && !handler.queryPool.ready) await sleep(5);
  return { content: [] };
}

/** @param {any} handler The prototype of CodeGraph's ToolHandler. */
function extend(handler) {
  const { execute, executeReadTool } = handler;

  /** @type {(this: any, tool: string, args: any, session: unknown) => Promise<unknown>} */
  handler.execute = async function (tool, args, session) {
    try {
      if (args.regate) return await obey(this, args.regate);
      // CodeGraph would report a missing index as a success.
      this.getCodeGraph();
      accessSync(".codegraph/codegraph.db");
    } catch (error) {
      return failure(String(error));
    }
    return execute.call(this, tool, { ...args, regateGeneration: generation }, session);
  };

  // This one runs in each query worker, which has caches of its own.
  /** @type {(this: any, tool: string, args: any) => Promise<unknown>} */
  handler.executeReadTool = function (tool, args) {
    if (this.regateGeneration !== args.regateGeneration) {
      this.regateGeneration = args.regateGeneration;
      this.cg?.dropReadCaches();
      this.driftCache.clear();
    }
    return executeReadTool.call(this, tool, args);
  };
}

const modules = /** @type {any} */ (Module.prototype);
const { load } = modules;
/** @type {(this: any, file: string) => void} */
modules.load = function (file) {
  load.call(this, file);
  if (file.endsWith("/dist/mcp/tools.js")) extend(this.exports.ToolHandler.prototype);
};
