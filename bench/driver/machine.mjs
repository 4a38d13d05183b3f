// What the kernel says about processes and cores.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';

const TICKS_PER_SECOND = 100;

export function statusField(pid, name) {
  return fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(`\n${name}:\\s*(\\S+)`)[1];
}

export const residentKiB = (pid) => Number(statusField(pid, 'VmRSS'));
export const peakResidentKiB = (pid) => Number(statusField(pid, 'VmHWM'));

export function cpuSeconds(pid) {
  const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  const [user, system] = fields.slice(11, 13).map(Number);
  return (user + system) / TICKS_PER_SECOND;
}

// One core for the server and one for all the rest; the same one if there is no other.
export function chooseCores() {
  const all = statusField('self', 'Cpus_allowed_list');
  return { all, server: parseInt(all), load: Number(all.split(/[,-]/).at(-1)) };
}

export function pinThisProcess(core) {
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', core, process.pid].map(String));
}

export const findProgram = (name) =>
  `${process.env.PATH}:/usr/sbin`
    .split(':')
    .map((folder) => `${folder}/${name}`)
    .find((file) => fs.existsSync(file));

function idleSeconds(core) {
  const line = fs.readFileSync('/proc/stat', 'utf8').match(`\ncpu${core} (.*)`)[1];
  const [idle, waiting] = line.split(' ').slice(3, 5).map(Number);
  return (idle + waiting) / TICKS_PER_SECOND;
}

// Returns a function that gives the share of the time since now that each core was busy.
export function watchCores(cores) {
  const watched = [cores.server, cores.load];
  const start = performance.now();
  const idleBefore = watched.map(idleSeconds);
  return () => {
    const seconds = (performance.now() - start) / 1000;
    return watched.map((core, i) => Math.max(0, 1 - (idleSeconds(core) - idleBefore[i]) / seconds));
  };
}
