import type { ServerSettings } from "../harness/servers.ts";
import type { Request } from "../load/connection.ts";

/** Calls `start` once it is ready, works for a time, and resolves with the number of operations it did. */
export type Run = (url: string, seconds: number, start: () => void) => Promise<number>;

interface JobBase {
  /** The writes that fill the store first. */
  fill?: Request[];
  settings?: ServerSettings;
}

/** A job whose operation is one request. */
export interface RequestJob extends JobBase {
  request: (serial: number) => Request;
}

/** A job whose operation takes several requests or connections. */
export interface CustomJob extends JobBase {
  run: Run;
}

/** A program of ours that calls the server. */
export interface Caller {
  operate: (serial: number) => Promise<unknown>;
  /** The processor time that it has used so far. */
  cpuMicroseconds: () => number;
}

/** A job whose operation is a tool call or a command. The time of that program counts too. */
export interface CallerJob extends JobBase {
  open: (url: string) => Promise<Caller>;
}

export type Job = RequestJob | CustomJob | CallerJob;

export type Size = [count: number, unit: string];

/** One kind of request, which is measured at its usual size and at ten times that. */
export interface Case<CaseJob extends Job = Job> {
  id: string;
  work: string;
  /** The usual size. */
  size: Size;
  at: (size: number) => CaseJob;
}

export type RequestCase = Case<RequestJob>;
