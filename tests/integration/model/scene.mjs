// The real binary between a faulty origin and random clients, some of them behind `proxy`.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';

import { tempDir } from '../../common/node/cleanup.mjs';
import { policyFlags, startProxy } from '../../common/node/proxy.mjs';
import { buildDir, startServer } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';
import { Origin } from './origin.mjs';
import { MiB, Random } from './plans.mjs';
import { Session } from './session.mjs';
import { Tool } from './tool.mjs';

const DEFAULTS = {
  wrapper: [], // a command that runs the server, such as prlimit
  flags: [],
  isScarce: false, // whether any call may be refused as overloaded
  mayTurnAway: undefined, // whether a connection may be lost for this cause
  clients: 4,
  tools: 4, // each makes a twentieth as many requests as all the clients
  longestSession: 200,
  mostInFlight: 32,
  largest: 3 * MiB,
  largeOneIn: 100,
  pauseOneIn: 100,
  longestPauseMs: 50,
};

// Reads on until `read()` gives `expected`, so that a failure shows the difference.
async function settlesAt(expected, read, what) {
  const isSettled = async () => JSON.stringify(await read()) === JSON.stringify(expected);
  await waitUntil(what, isSettled, 20_000).catch(async () => {
    assert.deepEqual(await read(), expected);
  });
}

export class Scene {
  origin = new Origin();
  counts = { started: 0 };
  #problems = [];
  #names;
  #restingGauges;

  static async start(t, settings = {}) {
    const scene = new Scene();
    scene.settings = { ...DEFAULTS, ...settings };
    await scene.#start(t);
    return scene;
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  report(subject, problem) {
    this.#problems.push(`${problem}\n  in ${JSON.stringify(subject)}`);
  }

  get hasProblems() {
    return this.#problems.length > 0;
  }

  // Starts at least `calls` calls, and checks that the server is left with none of them.
  async run({ seed, calls, seconds }) {
    const deadline = Date.now() + seconds * 1000;
    const goal = this.counts.started + calls;
    const random = new Random(seed);
    let sessions = 0;
    const client = async () => {
      while (this.counts.started < goal && !this.hasProblems) {
        if (Date.now() > deadline) return this.report(this.counts, `not done in ${seconds} s`);
        const length = 1 + random.below(Math.min(calls, this.settings.longestSession));
        await new Session(this, `${seed}.${++sessions}`, length).run(this.server.url);
      }
    };
    this.#resolve('stalled.test', 'stall');
    const tool = (_, i) => new Tool(this, `${seed}.tool${i}`).run(calls / 20);
    await Promise.all([
      ...Array.from({ length: this.settings.clients }, client),
      ...Array.from({ length: this.settings.tools }, tool),
    ]);
    this.#expectNoProblem();

    await settlesAt(0, () => this.origin.open, "the origin's responses to end");
    await settlesAt([], () => this.origin.unheard, 'the origin to have all the raw bytes');
    this.#resolve('stalled.test', '');
    await settlesAt(this.#restingGauges, () => this.#gauges(), 'the gauges to fall back');
    this.#expectNoProblem();
  }

  async #start(t) {
    await this.origin.start(t, (plan, problem) => this.report(plan, problem));
    // The preloaded resolver answers from this folder, so no query leaves the machine.
    this.#names = tempDir(t);
    this.#resolve('origin.test', '127.0.0.1');
    const resolver = path.join(buildDir, 'tests', 'libfake_dns.so');
    fs.accessSync(resolver);
    const env = {
      LD_PRELOAD: resolver,
      FAKE_DNS_FOLDER: this.#names,
      ASAN_OPTIONS: `${process.env.ASAN_OPTIONS ?? ''}:verify_asan_link_order=0`,
    };
    const { wrapper, flags } = this.settings;
    const egress = [...policyFlags(t, this.origin.policy), '--ca-file', this.origin.caFile];
    this.server = await startServer(t, [...egress, ...flags], { wrapper, env });
    if (this.settings.tools > 0) this.proxy = await startProxy(t, ['--server', this.server.url]);
    this.#restingGauges = await this.#gauges();
    assert.notDeepEqual(this.#restingGauges, []);
  }

  #resolve(name, answer) {
    fs.writeFileSync(path.join(this.#names, name), answer);
  }

  async #gauges() {
    const request = http.get(`${this.server.httpUrl}/metrics`, { agent: false });
    const [response] = await once(request, 'response');
    let text = '';
    for await (const piece of response) text += piece;
    const names = [...text.matchAll(/^# TYPE (exec_server_\S+) gauge$/gm)].map(([, name]) => name);
    return text.split('\n').filter((line) => names.includes(line.split(/[ {]/)[0]));
  }

  #expectNoProblem() {
    assert.ok(!this.hasProblems, [...this.#problems, this.server.stderr].join('\n'));
  }
}
