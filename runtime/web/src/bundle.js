// Fetch a bundle's folder. The browser tests each file against its checksum.
import { BundleError } from "./errors.js";
import { isVariety } from "./noise.js";

const FORMAT_VERSION = 1;
const FILE_NAME = /^\w[\w.-]*(\/\w[\w.-]*)*$/; // cannot lead out of the folder

async function download(url, checksum) {
  // Unlike crypto.subtle, `integrity` also works over plain HTTP, as when a phone opens a page on a laptop.
  const digest = checksum?.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)));
  const response = await fetch(url, { cache: "no-cache", integrity: digest === undefined ? "" : `sha256-${btoa(digest)}` });
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

export class Bundle {
  #files = new Map();

  static async open(location) {
    const bundle = new Bundle();
    bundle.name = String(location).replace(/\/+$/, "");
    const folder = new URL(`${bundle.name}/`, globalThis.document?.baseURI ?? globalThis.location.href);
    await bundle.#readManifest(folder);
    await Promise.all(Object.entries(bundle.manifest.checksums).map((entry) => bundle.#readFile(folder, ...entry)));
    return bundle;
  }

  file(name) {
    if (!this.#files.has(name)) throw this.damaged(`its manifest does not list ${name}`);
    return this.#files.get(name);
  }

  list(name) {
    const bytes = this.file(name);
    try {
      const entries = parse(bytes);
      if (Array.isArray(entries) && entries.length) return entries;
    } catch (error) {
      throw this.damaged(`${name} does not parse (${error.message})`);
    }
    throw this.damaged(`${name} is not a list with entries`);
  }

  damaged(cause) {
    return new BundleError(`The bundle ${this.name} is damaged: ${cause}. Copy it again, or rerun edge-export.`);
  }

  async #readManifest(folder) {
    try {
      const bytes = await download(new URL("manifest.json", folder));
      [this.manifest, this.size] = [parse(bytes), bytes.length];
    } catch (error) {
      throw new BundleError(
        `${this.name} is not a bundle: manifest.json cannot be read (${error.message}). ` +
          "Give the address of a folder that edge-export wrote.",
      );
    }
    const { format, format_version: version, target, shapes, checksums, variety = 1 } = this.manifest ?? {};
    if (format !== "polyad bundle") throw this.damaged("manifest.json does not describe a bundle");
    if (version > FORMAT_VERSION) {
      throw new BundleError(
        `${this.name} has format version ${version}, and this Polyad reads up to ${FORMAT_VERSION}. Upgrade Polyad.`,
      );
    }
    if (target !== "onnx") throw new BundleError(`${this.name} is for the target '${target}'. Export it for onnx.`);
    if (!shapes || !checksums) throw this.damaged("manifest.json lacks its shapes or its checksums");
    if (!isVariety(variety)) throw this.damaged("the variety in manifest.json is not a number from 0 to 1");
    this.manifest.variety = variety;
  }

  async #readFile(folder, name, checksum) {
    if (!FILE_NAME.test(name) || !/^[0-9a-f]{64}$/.test(checksum)) throw this.damaged(`manifest.json misnames ${name}`);
    const bytes = await download(new URL(name, folder), checksum).catch(() => {
      throw this.damaged(`${name} cannot be fetched, or does not match its checksum`);
    });
    this.#files.set(name, bytes);
    this.size += bytes.length;
  }
}
