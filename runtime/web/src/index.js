// Prompt to pixels, on ONNX Runtime's WebAssembly build, which has no telemetry.
import * as ort from "onnxruntime-web/wasm";

import { Bundle } from "./bundle.js";
import { check } from "./check.js";
import { BundleError, PolyadError, PromptError } from "./errors.js";
import { rounded, timeCalls } from "./latency.js";
import { makeNoise } from "./noise.js";
import { Tokenizer } from "./tokenizer.js";

export { BundleError, PolyadError, PromptError } from "./errors.js";
export { makeNoise } from "./noise.js";
export { splitWords } from "./tokenizer.js";

async function openSession(bundle) {
  const model = bundle.file(bundle.manifest.model);
  const options = { executionProviders: ["wasm"], logSeverityLevel: 3 };
  const session = await ort.InferenceSession.create(model, options).catch((error) => {
    throw new BundleError(`ONNX Runtime cannot load ${bundle.name}: ${error.message ?? error}`, { cause: error });
  });
  const { prompt_length: length, noise_size: noise, picture_size: side } = bundle.manifest.shapes;
  const found = [...session.inputMetadata, ...session.outputMetadata].map((end) => end.shape.slice(1));
  if (JSON.stringify(found) === JSON.stringify([[length], [noise], [side, side, 3]])) return session;
  await session.release();
  throw bundle.damaged("the shapes in its manifest are not its model's");
}

function toImageData(values, side) {
  const picture = new ImageData(side, side);
  const bytes = picture.data.fill(255);
  for (let source = 0, target = 0; source < values.length; target++) {
    for (let channel = 0; channel < 3; channel++) {
      const value = values[source++];
      if (!(value > -0.5 && value < 255.5)) {
        throw new PolyadError("The model gave non-finite pixels, or pixels outside 0-255. Export it again in fp32.");
      }
      bytes[target++] = value; // a clamped array rounds to the nearest
    }
  }
  return picture;
}

export class Generator {
  #bundle;
  #tokenizer;
  #session;
  #cold = { load_ms: 0, first_call_ms: null, peak_memory_bytes: null };

  static async load(location, { threads } = {}) {
    const [generator, start] = [new Generator(), performance.now()];
    ort.env.wasm.numThreads ??= threads ?? 1;
    const bundle = (generator.#bundle = await Bundle.open(location));
    generator.#tokenizer = new Tokenizer(bundle.list("vocabulary.json"), bundle.manifest.shapes.prompt_length);
    generator.#session = await openSession(bundle);
    generator.#cold.load_ms = rounded(performance.now() - start);
    return generator;
  }

  get manifest() {
    return this.#bundle.manifest;
  }

  get referencePrompts() {
    return this.#bundle.list("references.json").map((reference) => reference.prompt);
  }

  tokenize(prompt) {
    return this.#tokenizer.tokenize(prompt);
  }

  async generate(prompt, seed = 0, options = {}) {
    if (!this.#session) throw new PolyadError("This generator is closed. Load the bundle again.");
    const [{ shapes }, start] = [this.manifest, performance.now()];
    // A bare number would otherwise be ignored in silence.
    if (typeof options !== "object") throw new PromptError("Give the variety as an option: { variety: 0.7 }.");
    const variety = options?.variety ?? this.manifest.variety;
    const { pixels } = await this.#session.run({
      tokens: new ort.Tensor(this.tokenize(prompt).tokens, [1, shapes.prompt_length]),
      noise: new ort.Tensor(makeNoise(seed, shapes.noise_size, variety), [1, shapes.noise_size]),
    });
    const picture = toImageData(pixels.data, shapes.picture_size);
    this.#cold.first_call_ms ??= rounded(performance.now() - start);
    return picture;
  }

  async check() {
    return { ...(await check(this, this.#bundle)), ...this.#whereItRuns() };
  }

  async measureLatency(seconds = 2) {
    if (!(seconds > 0 && seconds <= 600)) throw new PolyadError("Time for more than 0 and up to 600 seconds.");
    const prompts = this.referencePrompts;
    const steady = await timeCalls((number) => this.generate(prompts[number % prompts.length], number), seconds);
    return {
      kind: "latency",
      bundle: this.#bundle.name,
      target: this.manifest.target,
      precision: this.manifest.precision,
      size_bytes: this.#bundle.size,
      ...this.#whereItRuns(),
      threads: ort.env.wasm.numThreads,
      batch: 1,
      cold: { ...this.#cold },
      steady,
      pictures_per_second: steady.calls_per_second,
    };
  }

  async close() {
    const session = this.#session;
    this.#session = null;
    await session?.release();
  }

  #whereItRuns() {
    const runtime = `onnxruntime-web ${ort.env.versions.web}`;
    return { runtime, provider: "WebAssembly", graph_share: 1, device: navigator.userAgent };
  }
}
