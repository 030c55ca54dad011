/** The base of Polyad's errors. Each message names the cause and the fix. */
export class PolyadError extends Error {}
/** A prompt, a seed or a variety that cannot be drawn. */
export class PromptError extends PolyadError {}
/** A bundle that is missing, damaged, of a newer format or for another target. */
export class BundleError extends PolyadError {}

export interface Tokenized {
  tokens: Int32Array;
  /** Words that the model does not know. They have no effect. */
  unknown: string[];
  /** Known words past the model's prompt length. They have no effect. */
  cutOff: string[];
}

export interface Manifest {
  target: string;
  precision: string;
  licence: string;
  /** What `generate` draws with by default. */
  variety: number;
  shapes: { prompt_length: number; noise_size: number; picture_size: number };
}

export interface WhereItRan {
  runtime: string;
  provider: string;
  graph_share: number;
  device: string;
}

export interface CheckResult extends WhereItRan {
  passed: boolean;
  faults: string[];
  fidelity: { pictures: number; mean_psnr: number; worst_psnr: number };
}

/** A JSON list of these is what `edge-bench report` reads. */
export interface Latency extends WhereItRan {
  kind: "latency";
  bundle: string;
  target: string;
  precision: string;
  size_bytes: number;
  threads: number;
  batch: 1;
  cold: { load_ms: number; first_call_ms: number; peak_memory_bytes: null };
  steady: { calls: number; p50_ms: number; p90_ms: number; p99_ms: number; calls_per_second: number };
  pictures_per_second: number;
}

export class Generator {
  private constructor();
  /**
   * Fetch the bundle in the folder at `location`. A page's first load fixes `threads` (1 by default) for all, and more
   * than one needs cross-origin isolation.
   */
  static load(location: string | URL, options?: { threads?: number }): Promise<Generator>;
  readonly manifest: Manifest;
  readonly referencePrompts: string[];
  /**
   * `seed` is a whole number from 0 to 2^32 - 1. `variety`, from 0 to 1, scales the noise: lower gives more typical
   * pictures, which differ less between seeds. By default it is the bundle's.
   */
  generate(prompt: string, seed?: number, options?: { variety?: number }): Promise<ImageData>;
  tokenize(prompt: string): Tokenized;
  /** Does this browser reproduce the bundle's reference pictures? */
  check(): Promise<CheckResult>;
  measureLatency(seconds?: number): Promise<Latency>;
  close(): Promise<void>;
}

export function splitWords(text: string): string[];
export function makeNoise(seed: number, size: number, variety?: number): Float32Array;
