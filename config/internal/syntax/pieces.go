package syntax

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// blockEnd is how a block at the top of a file usually ends.
const blockEnd = "\n}\n"

// piece is a part of a file that probably holds whole blocks.
type piece struct {
	source string
	start  hcl.Pos
}

// parseInPieces returns the body of a file that holds only blocks and no mistake. It is several
// times faster than parsing the file whole, which holds all its tokens at once and scans them twice.
// A wrong cut, such as one within a heredoc, leaves a piece that does not parse, and so gives nil.
func parseInPieces(filename, source string) *hclsyntax.Body {
	pieces := cut(source)
	if len(pieces) < 2 || len(source) > MaxFileMiB<<20 {
		return nil
	}
	blocks := make([]hclsyntax.Blocks, len(pieces))
	var failed atomic.Bool
	var workers sync.WaitGroup
	for worker, count := 0, runtime.GOMAXPROCS(0); worker < count; worker++ {
		workers.Go(func() {
			for index := len(pieces) * worker / count; index < len(pieces)*(worker+1)/count && !failed.Load(); index++ {
				if body := pieces[index].parse(filename); body != nil {
					blocks[index] = body.Blocks
				} else {
					failed.Store(true)
				}
			}
		})
	}
	workers.Wait()
	if failed.Load() {
		return nil
	}
	return &hclsyntax.Body{Blocks: slices.Concat(blocks...)}
}

func cut(source string) (pieces []piece) {
	start := hcl.InitialPos
	for part := range strings.SplitAfterSeq(source, blockEnd) {
		if part != "" {
			pieces = append(pieces, piece{part, start})
			start.Byte, start.Line = start.Byte+len(part), start.Line+strings.Count(part, "\n")
		}
	}
	return pieces
}

// parse returns nil unless the piece holds only blocks and no mistake.
func (p piece) parse(filename string) *hclsyntax.Body {
	// A bug shows again when the file is parsed whole, on the goroutine that can report it.
	defer func() { _ = recover() }()
	// The scanner would skip a byte order mark here, which is a mistake within a file.
	if strings.HasPrefix(p.source, "\uFEFF") || !isSurelyWithinLimits(p.source) && checkLimits(filename, p.source, true) != nil {
		return nil
	}
	file, mistakes := hclsyntax.ParseConfig([]byte(p.source), filename, p.start)
	body, isNative := file.Body.(*hclsyntax.Body)
	if !isNative || mistakes.HasErrors() || len(body.Attributes) > 0 {
		return nil
	}
	return body
}
