package gate

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"slices"
	"time"
)

// pieceBytes is how much of an answer a client must take within Guard.Stall.
const pieceBytes = 64 << 10

// Guard bounds the memory of requests and answers, and the time that a client may take to read one.
type Guard struct {
	Budget *Budget
	// Stall is how long a client may take for a piece of an answer, and Whole for all of it.
	Stall, Whole time.Duration
	// Busy answers in place of an answer that the budget has no room for.
	Busy func(http.ResponseWriter, error)
}

// Terms are what a Guard must know of a request.
type Terms struct {
	// Token is the caller's secret, or "" if the request's success would not prove one.
	Token string
	// Download lifts Guard.Whole.
	Download bool
}

// Serve has next answer a request, under the guard.
func (g Guard) Serve(writer http.ResponseWriter, request *http.Request, terms Terms, next http.Handler) {
	held := &account{budget: g.Budget, token: terms.Token}
	defer held.release(true)
	answer := &pacedWriter{ResponseWriter: writer, guard: g, terms: terms, request: request, account: held}
	guarded := request.WithContext(request.Context())
	if request.Body != http.NoBody {
		guarded.Body = countedBody{request.Body, held}
	}
	next.ServeHTTP(answer, guarded)
	answer.begin()
	answer.allow(g.Stall) // For what is still buffered.
}

type countedBody struct {
	io.ReadCloser
	account *account
}

func (b countedBody) Read(buffer []byte) (int, error) {
	count, err := b.ReadCloser.Read(buffer)
	return count, cmp.Or(b.account.take(count), err)
}

// pacedWriter holds the status back until it has seen whether there is room for the body.
type pacedWriter struct {
	http.ResponseWriter
	guard   Guard
	terms   Terms
	request *http.Request
	account *account
	status  int
	begunAt time.Time
	refusal error
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) WriteHeader(status int) { w.status = status }

func (w *pacedWriter) begin() {
	if !w.begunAt.IsZero() {
		return
	}
	w.begunAt, w.status = time.Now(), cmp.Or(w.status, http.StatusOK)
	if w.status == http.StatusOK && w.terms.Token != "" {
		Vouch(w.request.Context(), w.terms.Token)
	}
	if w.status != http.StatusOK && w.request.ProtoMajor == 1 && w.request.ContentLength != 0 {
		w.Header().Set("Connection", "close") // Or net/http would wait for the rest of the body before it answers.
	}
	w.ResponseWriter.WriteHeader(w.status)
}

func (w *pacedWriter) Write(data []byte) (written int, err error) {
	if w.begunAt.IsZero() {
		w.account.release(false)
		if w.refusal = w.account.take(len(data)); w.refusal != nil {
			w.begunAt = time.Now()
			clear(w.Header())
			w.guard.Busy(w.ResponseWriter, w.refusal)
		}
		w.begin()
	}
	if w.refusal != nil {
		return 0, w.refusal
	}
	// HTTP/2 ends a stream at its deadline even while nothing is being written.
	defer func() { _ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Time{}) }()
	for piece := range slices.Chunk(data, pieceBytes) {
		w.allow(w.guard.Stall)
		count, err := w.ResponseWriter.Write(piece)
		if written += count; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Hijack hands over the connection of a request that has succeeded. Its pace is then the caller's to watch.
func (w *pacedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	connection, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begunAt = time.Now()
		Vouch(w.request.Context(), w.terms.Token)
	}
	return connection, buffered, err
}

// FlushError is what http.ResponseController calls.
func (w *pacedWriter) FlushError() error {
	w.begin()
	control := http.NewResponseController(w.ResponseWriter)
	w.allow(w.guard.Stall)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return control.Flush()
}

func (w *pacedWriter) allow(limit time.Duration) {
	if !w.terms.Download {
		limit = min(limit, w.guard.Whole-time.Since(w.begunAt))
	}
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(limit)) // It fails once the client has gone.
}
