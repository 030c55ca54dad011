import Foundation

/// Seed to noise: SplitMix64 and Box-Muller, times `variety`.
public func makeNoise(seed: UInt32, size: Int, variety: Double = 1) -> [Float] {
    func uniform(_ bits: UInt64) -> Double { (Double(UInt32(truncatingIfNeeded: bits)) + 0.5) * 0x1p-32 }

    var state = UInt64(seed)
    var noise: [Float] = []
    while noise.count < size {
        state &+= 0x9E37_79B9_7F4A_7C15
        var bits = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
        bits = (bits ^ (bits >> 27)) &* 0x94D0_49BB_1331_11EB
        bits ^= bits >> 31
        let radius = (-2 * log(uniform(bits))).squareRoot()
        let angle = 2 * Double.pi * uniform(bits >> 32)
        noise.append(Float(radius * cos(angle) * variety))
        noise.append(Float(radius * sin(angle) * variety))
    }
    return Array(noise.prefix(size))
}
