// Package packed holds a large answer that is compressed once, and sent to many.
package packed

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
)

// Body is an answer in gzip.
type Body []byte

// New compresses what write writes, at one of gzip's levels.
func New(level int, write func(io.Writer) error) (Body, error) {
	var body bytes.Buffer
	packer, err := gzip.NewWriterLevel(&body, level)
	if err != nil {
		return nil, err
	}
	text := bufio.NewWriterSize(packer, 64<<10)
	err = errors.Join(write(text), text.Flush(), packer.Close())
	return body.Bytes(), err
}

// Unpack writes the answer as it was written.
func (b Body) Unpack(to io.Writer) error {
	text, err := gzip.NewReader(bytes.NewReader(b))
	if err == nil {
		_, err = io.Copy(to, text)
	}
	return err
}

// Send answers a request, unpacked unless that takes gzip. It ignores errors, which come only from
// a caller that has gone or has lost its token.
func (b Body) Send(writer http.ResponseWriter, request *http.Request, contentType string) {
	header := writer.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if !takesGzip(request) {
		_ = b.Unpack(writer)
		return
	}
	header.Set("Content-Encoding", "gzip")
	_, _ = writer.Write(b)
}

func takesGzip(request *http.Request) bool {
	for offer := range strings.SplitSeq(request.Header.Get("Accept-Encoding"), ",") {
		if coding, parameters, _ := mime.ParseMediaType(offer); coding == "gzip" {
			weight, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}
