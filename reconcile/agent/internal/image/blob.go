//go:build linux

package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// blob reads a layer as it is stored, and checks it against its digest. It is a partial.CompressedLayer.
type blob struct {
	ctx        context.Context
	stream     io.Reader
	descriptor v1.Descriptor
	hash       hash.Hash
	length     int64
	progress   *counter
	// failure is that of the stream itself.
	failure error
}

func newBlob(ctx context.Context, stream io.Reader, descriptor v1.Descriptor, progress *counter) *blob {
	return &blob{ctx: ctx, stream: stream, descriptor: descriptor, hash: sha256.New(), progress: progress}
}

func (b *blob) Read(buffer []byte) (int, error) {
	left := b.descriptor.Size - b.length
	switch {
	case left <= 0:
		return 0, io.EOF
	case b.ctx.Err() != nil:
		return 0, b.ctx.Err()
	}
	length, err := b.stream.Read(buffer[:min(int64(len(buffer)), left)])
	b.hash.Write(buffer[:length])
	b.length += int64(length)
	b.progress.Add(int64(length))
	if int64(length) == left { // The digest decides now, whatever the stream says of its end.
		return length, nil
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.failure = err
	}
	return length, err
}

// finish returns the verdict on a layer, given what came of unpacking it. An archive ends before its
// stream does, and a damaged one at any point, so it reads the rest first.
func (b *blob) finish(unpacking error) error {
	if isFull(unpacking) || errors.Is(unpacking, ErrNoRoom) {
		return ErrNoRoom
	}
	_, err := io.Copy(io.Discard, b)
	switch short := b.descriptor.Digest.Hex[:12]; {
	case b.ctx.Err() != nil:
		return b.ctx.Err()
	case b.failure != nil && !isMismatch(b.failure):
		return temporary{withoutAddress(b.failure)}
	case err != nil, hex.EncodeToString(b.hash.Sum(nil)) != b.descriptor.Digest.Hex:
		return fmt.Errorf("its layer %s is damaged: the content does not match the digest; push the image again", short)
	case unpacking != nil:
		return fmt.Errorf("its layer %s cannot be unpacked: %w", short, unpacking)
	}
	return nil
}

func (b *blob) Compressed() (io.ReadCloser, error)  { return io.NopCloser(b), nil }
func (b *blob) Digest() (v1.Hash, error)            { return b.descriptor.Digest, nil }
func (b *blob) Size() (int64, error)                { return b.descriptor.Size, nil }
func (b *blob) MediaType() (types.MediaType, error) { return b.descriptor.MediaType, nil }
