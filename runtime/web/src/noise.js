// Seed to noise: SplitMix64 and Box-Muller.
import { PromptError } from "./errors.js";

const MAX_SEED = 2 ** 32 - 1;
const wrap = (value) => BigInt.asUintN(64, value);
const uniform = (bits) => (Number(bits) + 0.5) / 2 ** 32;

export const isVariety = (value) => typeof value === "number" && value >= 0 && value <= 1;

export function makeNoise(seed, size, variety = 1) {
  if (!Number.isInteger(seed) || seed < 0 || seed > MAX_SEED) {
    throw new PromptError(`A seed is a whole number from 0 to ${MAX_SEED}, not ${seed}.`);
  }
  if (!isVariety(variety)) throw new PromptError(`The variety is a number from 0 to 1, not ${variety}.`);
  const noise = new Float32Array(size);
  let state = BigInt(seed);
  for (let index = 0; index < size; index += 2) {
    let bits = (state = wrap(state + 0x9e3779b97f4a7c15n));
    bits = wrap((bits ^ (bits >> 30n)) * 0xbf58476d1ce4e5b9n);
    bits = wrap((bits ^ (bits >> 27n)) * 0x94d049bb133111ebn);
    bits ^= bits >> 31n;
    const radius = Math.sqrt(-2 * Math.log(uniform(bits & 0xffffffffn)));
    const angle = 2 * Math.PI * uniform(bits >> 32n);
    noise[index] = radius * Math.cos(angle) * variety;
    if (index + 1 < size) noise[index + 1] = radius * Math.sin(angle) * variety;
  }
  return noise;
}
