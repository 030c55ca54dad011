// Does this browser reproduce a bundle's references?
import { makeNoise } from "./noise.js";

const [MEAN_PSNR_LIMIT, WORST_PSNR_LIMIT, IDENTICAL_PSNR, NOISE_TOLERANCE] = [35, 28, 100, 1e-6];

async function decodePng(bytes) {
  const bitmap = await createImageBitmap(new Blob([bytes]), { colorSpaceConversion: "none" });
  const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  return context.getImageData(0, 0, bitmap.width, bitmap.height);
}

function psnr(picture, reference) {
  const squaredError = picture.data.reduce((sum, value, index) => sum + (value - reference.data[index]) ** 2, 0);
  return Math.min(10 * Math.log10((255 ** 2 * picture.width * picture.height * 3) / squaredError), IDENTICAL_PSNR);
}

export async function check(generator, bundle) {
  const [faults, decibels] = [[], []];
  for (const { prompt, seed, tokens, noise, picture } of bundle.list("references.json")) {
    if (generator.tokenize(prompt).tokens.join() !== tokens.join()) faults.push(`the tokens of "${prompt}" differ`);
    if (makeNoise(seed, noise.length).some((value, index) => Math.abs(value - noise[index]) > NOISE_TOLERANCE)) {
      faults.push(`the noise of seed ${seed} differs`);
    }
    decibels.push(psnr(await generator.generate(prompt, seed, { variety: 1 }), await decodePng(bundle.file(picture))));
  }
  const [mean, worst] = [decibels.reduce((sum, one) => sum + one) / decibels.length, Math.min(...decibels)];
  if (!(mean >= MEAN_PSNR_LIMIT && worst >= WORST_PSNR_LIMIT)) faults.push("the pictures differ");
  return { passed: !faults.length, faults, fidelity: { pictures: decibels.length, mean_psnr: mean, worst_psnr: worst } };
}
