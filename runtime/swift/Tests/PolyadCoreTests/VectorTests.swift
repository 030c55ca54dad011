import Foundation
import XCTest

@testable import PolyadCore

final class VectorTests: XCTestCase {
    private let environment = ProcessInfo.processInfo.environment

    private func shipped(_ name: String) -> URL {
        let root = (0..<5).reduce(URL(fileURLWithPath: #filePath)) { url, _ in url.deletingLastPathComponent() }
        return root.appendingPathComponent("models/\(name)")
    }

    /// A copy of a shipped bundle whose manifest has this variety, or none.
    private func open(withVariety variety: Double?) throws -> BundleFolder {
        let copy = FileManager.default.temporaryDirectory.appendingPathComponent(UUID().uuidString)
        try FileManager.default.copyItem(at: shipped("birds-gan-cp"), to: copy)
        defer { try? FileManager.default.removeItem(at: copy) }
        let file = copy.appendingPathComponent("manifest.json")
        var manifest = try XCTUnwrap(JSONSerialization.jsonObject(with: Data(contentsOf: file)) as? [String: Any])
        manifest["variety"] = variety.map { $0 as Any }
        try JSONSerialization.data(withJSONObject: manifest).write(to: file)
        return try open(at: copy)
    }

    /// Linux has no CryptoKit, so a file's "hash" is looked up in the manifest by its content.
    private func open(_ name: String, damaging damaged: String = "") throws -> BundleFolder {
        try open(at: shipped(name), damaging: damaged)
    }

    private func open(at folder: URL, damaging damaged: String = "") throws -> BundleFolder {
        let text = try Data(contentsOf: folder.appendingPathComponent("manifest.json"))
        var hashes: [Data: String] = [:]
        for (file, hash) in try JSONDecoder().decode(Manifest.self, from: text).checksums where file != damaged {
            hashes[try Data(contentsOf: folder.appendingPathComponent(file))] = hash
        }
        return try BundleFolder(at: folder) { hashes[$0] ?? "" }
    }

    func testTheShippedBundlesTokensAndNoise() throws {
        for name in ["birds-gan-cp", "birds-time-cp"] {
            XCTAssertEqual(try open(name).check { _ in ([1, 2, 3], [1, 2, 3]) }.faults, [])
        }
    }

    func testVarietyScalesTheNoise() throws {
        let (plain, halved) = (try open(withVariety: nil), try open(withVariety: 0.5))
        let whole = makeNoise(seed: 9, size: plain.manifest.shapes.noiseSize)
        XCTAssertEqual(try plain.noise(seed: 9), whole)
        XCTAssertEqual(try halved.noise(seed: 9), whole.map { $0 / 2 })
        XCTAssertEqual(try halved.noise(seed: 9, variety: 1), whole)
        for bad in [-0.1, 1.1, Double.nan] { XCTAssertThrowsError(try plain.noise(seed: 9, variety: bad)) }
        XCTAssertThrowsError(try open(withVariety: 2))
    }

    func testCheckSeesAnotherPicture() throws {
        let result = try open("birds-gan-cp").check { _ in ([0, 0, 0], [51, 51, 51]) }
        XCTAssertEqual(result.faults, ["the pictures differ"])
        XCTAssertEqual(result.meanPsnr, 20 * log10(5), accuracy: 1e-9)
    }

    func testADamagedFileIsNamed() {
        XCTAssertThrowsError(try open("birds-gan-cp", damaging: "vocabulary.json")) {
            XCTAssertTrue($0.localizedDescription.contains("vocabulary.json does not match"))
        }
    }

    func testIgnoredWordsAndUnusablePrompts() throws {
        let tokenizer = Tokenizer(vocabulary: ["red", "bird"], length: 2)
        XCTAssertEqual(
            try tokenizer.tokenize("A RED bird, red!"), Tokenized(tokens: [1, 2], unknown: ["a"], cutOff: ["red"]))
        for prompt in ["", " ?! ", "zebra", String(repeating: "red ", count: 2501)] {
            XCTAssertThrowsError(try tokenizer.tokenize(prompt))
        }
    }

    func testPythonsWords() throws {
        struct Case: Decodable {
            let text: String
            let words: [String]
        }
        guard let scratch = environment["POLYAD_SCRATCH"] else { throw XCTSkip("make device-check runs this") }
        let content = try Data(contentsOf: URL(fileURLWithPath: "\(scratch)/words.json"))
        for one in try JSONDecoder().decode([Case].self, from: content) {
            XCTAssertEqual(splitWords(one.text).map { Array($0.utf8) }, one.words.map { Array($0.utf8) }, one.text)
        }
    }

    func testLatencyLeavesOutTheFirstCall() throws {
        let bundle = try open("birds-gan-cp")
        var seeds: [UInt32] = []
        let latency = Latency(of: bundle, seconds: 0.01) { prompt, seed in
            seeds.append(seed)
            _ = splitWords(prompt)
        }
        let report = try latency.report(
            bundle: bundle, runtime: "none", provider: "none", device: "a test", loadMs: 1, peakMemory: nil)
        let steady = (try JSONSerialization.jsonObject(with: report) as? [[String: Any]])?[0]["steady"]
        XCTAssertEqual((steady as? [String: Any])?["calls"] as? Int, Set(seeds).count - 1)
        if let scratch = environment["POLYAD_SCRATCH"] {
            try report.write(to: URL(fileURLWithPath: "\(scratch)/timed-words.json"))
        }
    }
}
