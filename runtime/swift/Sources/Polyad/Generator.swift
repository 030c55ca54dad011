@_exported import PolyadCore

#if canImport(CoreML)
    import CoreGraphics
    import CoreML
    import CryptoKit
    import Foundation

    /// A loaded bundle. One instance may serve several threads, which take turns.
    public final class Generator: @unchecked Sendable {
        public let bundle: BundleFolder
        let computeUnits: MLComputeUnits
        let loadMs: Double
        private let model: MLModel
        private let compiled: URL
        private let lock = NSLock()

        /// Open a folder that `edge-export --target coreml` wrote, and compile its model.
        public init(contentsOf folder: URL, computeUnits: MLComputeUnits = .all) async throws {
            let start = nowMs()
            let bundle = try BundleFolder(at: folder) { content in
                SHA256.hash(data: content).map { String(format: "%02x", $0) }.joined()
            }
            guard bundle.manifest.target == "coreml" else {
                throw PolyadError.bundle("\(folder.path) is for '\(bundle.manifest.target)'. Export it for coreml.")
            }
            let (compiled, model) = try await Self.compile(bundle, computeUnits)
            self.bundle = bundle
            self.computeUnits = computeUnits
            self.compiled = compiled
            self.model = model
            self.loadMs = nowMs() - start

            let shapes = bundle.manifest.shapes
            let inputs = model.modelDescription.inputDescriptionsByName
            guard inputs["tokens"]?.multiArrayConstraint?.shape.last?.intValue == shapes.promptLength,
                inputs["noise"]?.multiArrayConstraint?.shape.last?.intValue == shapes.noiseSize
            else { throw BundleFolder.damaged(folder, "the shapes in its manifest are not its model's") }
        }

        deinit { try? FileManager.default.removeItem(at: compiled) }

        public func tokenize(_ prompt: String) throws -> Tokenized { try bundle.tokenizer.tokenize(prompt) }

        /// `variety`, from 0 to 1, scales the noise: lower gives more typical pictures. By default it is the bundle's.
        public func generate(_ prompt: String, seed: UInt32 = 0, variety: Double? = nil) throws -> CGImage {
            let tokens = try tokenize(prompt).tokens
            let noise = try bundle.noise(seed: seed, variety: variety)
            lock.lock()
            defer { lock.unlock() }
            // Without a pool, a loop of calls would keep every pixel buffer until it ends.
            return try autoreleasepool {
                let inputs = try MLDictionaryFeatureProvider(dictionary: [
                    "tokens": MLMultiArray(MLShapedArray<Int32>(scalars: tokens, shape: [1, tokens.count])),
                    "noise": MLMultiArray(MLShapedArray<Float>(scalars: noise, shape: [1, noise.count])),
                ])
                let outputs = try model.prediction(from: inputs)
                guard let image = outputs.featureValue(for: "pixels")?.imageBufferValue.flatMap(copyImage) else {
                    throw PolyadError.device("Core ML gave no BGRA picture. Export the bundle again.")
                }
                return image
            }
        }

        private static func compile(_ bundle: BundleFolder, _ units: MLComputeUnits) async throws -> (URL, MLModel) {
            let configuration = MLModelConfiguration()
            configuration.computeUnits = units
            do {
                let package = bundle.url.appendingPathComponent(bundle.manifest.model)
                let made = try await MLModel.compileModel(at: package)
                // Every bundle's model has the same name, so the next one would be compiled over it.
                let own = made.deletingLastPathComponent().appendingPathComponent("\(UUID().uuidString).mlmodelc")
                try FileManager.default.moveItem(at: made, to: own)
                return (own, try await MLModel.load(contentsOf: own, configuration: configuration))
            } catch {
                throw PolyadError.device("Core ML cannot load \(bundle.url.path): \(error.localizedDescription)")
            }
        }
    }
#endif
