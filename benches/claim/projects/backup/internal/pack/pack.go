// Package pack splits files into pieces.
package pack

const ChunkSizeKiB = 768

const CompressionAlgorithm = "zstd"

// SplitFile cuts data into pieces of one size.
func SplitFile(data []byte) (pieces [][]byte) {
	for len(data) > 0 {
		n := min(len(data), ChunkSizeKiB*1024)
		pieces, data = append(pieces, data[:n]), data[n:]
	}
	return pieces
}
