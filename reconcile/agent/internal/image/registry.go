//go:build linux

package image

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/schema"
)

var (
	errRefused     = errors.New("the registry refuses it")
	errUnknownHost = errors.New("the node knows no host with its registry's name")
	errPlainHTTP   = errors.New("its registry does not use TLS, which the node's operator must allow with --plain-http-registry")
)

// repository is the place in a registry that a reference names.
type repository struct {
	ref       name.Reference
	user      container.User
	nodeAuth  string
	transport http.RoundTripper

	mutex sync.Mutex
	// puller is nil before the first request and after a failure, which it would remember.
	puller *remote.Puller
	// whose says whose credentials it sends, or is empty for none.
	whose string
}

func newRepository(ref schema.ImageRef, user container.User, nodeAuth string, transport http.RoundTripper) (*repository, error) {
	parsed, err := name.ParseReference(string(ref))
	return &repository{ref: parsed, user: user, nodeAuth: nodeAuth, transport: transport}, err
}

func (r *repository) registry() string { return r.ref.Context().RegistryStr() }

func (r *repository) lookUp(ctx context.Context) (schema.Digest, error) {
	return ask(ctx, r, func(puller *remote.Puller) (schema.Digest, error) {
		found, err := puller.Head(ctx, r.ref) // Registries ration the requests that fetch a manifest, and not this one.
		if isMalformedAnswer(err) {           // Not every registry puts the digest in a header.
			var whole *remote.Descriptor
			if whole, err = puller.Get(ctx, r.ref); err == nil {
				found = &whole.Descriptor
			}
		}
		if err != nil {
			return "", err
		}
		if digest := schema.Digest(found.Digest.String()); digest.IsValid() {
			return digest, nil
		}
		return "", errNoImage
	})
}

// isMalformedAnswer reports whether an error is neither a registry's refusal nor a failure to reach it.
func isMalformedAnswer(err error) bool {
	_, isRefusal := errors.AsType[*transport.Error](err)
	_, isNetwork := errors.AsType[*url.Error](err)
	return err != nil && !isRefusal && !isNetwork
}

func (r *repository) openManifest(ctx context.Context, digest schema.Digest) (io.ReadCloser, error) {
	return ask(ctx, r, func(puller *remote.Puller) (io.ReadCloser, error) {
		found, err := puller.Get(ctx, r.ref.Context().Digest(string(digest)))
		if err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(found.Manifest)), nil
	})
}

func (r *repository) openBlob(ctx context.Context, digest schema.Digest) (io.ReadCloser, error) {
	return ask(ctx, r, func(puller *remote.Puller) (io.ReadCloser, error) {
		layer, err := puller.Layer(ctx, r.ref.Context().Digest(string(digest)))
		if err != nil {
			return nil, err
		}
		return layer.Compressed()
	})
}

func (r *repository) grants(ctx context.Context, digest schema.Digest) bool {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	exists, _ := ask(ctx, r, func(puller *remote.Puller) (bool, error) {
		layer, err := puller.Layer(ctx, r.ref.Context().Digest(string(digest)))
		if err != nil {
			return false, err
		}
		return partial.Exists(layer)
	})
	return exists
}

// ask makes a request, and puts its failure into words.
func ask[Answer any](ctx context.Context, r *repository, request func(*remote.Puller) (Answer, error)) (none Answer, _ error) {
	puller, err := r.connect(ctx)
	if err != nil {
		return none, err
	}
	answer, err := request(puller)
	if err == nil {
		return answer, nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.puller = nil
	return none, explain(err, r.whose, r.user.Name)
}

func (r *repository) connect(ctx context.Context) (_ *remote.Puller, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.puller != nil {
		return r.puller, nil
	}
	login, whose, err := findLogin(ctx, r.ref.Context(), r.user, r.nodeAuth)
	if err != nil {
		return nil, err
	}
	r.whose = whose
	// The pull repeats what fails, so the library need not.
	r.puller, err = remote.NewPuller(remote.WithAuth(login), remote.WithTransport(r.transport), remote.WithUserAgent("clusterctl"),
		remote.WithRetryPredicate(func(error) bool { return false }), remote.WithRetryStatusCodes())
	return r.puller, err
}

func explain(err error, whose, user string) error {
	answer, isAnswer := errors.AsType[*transport.Error](err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	certificate, _ := errors.AsType[*tls.CertificateVerificationError](err)
	_, isNetwork := errors.AsType[*url.Error](err)
	switch {
	case isAnswer:
		return explainStatus(answer.StatusCode, whose, user)
	case errors.Is(err, errPlainHTTP):
		return errPlainHTTP
	case lookup != nil && lookup.IsNotFound:
		return errUnknownHost
	case certificate != nil:
		return fmt.Errorf("the node does not trust its registry: %w", certificate.Err)
	case isNetwork:
		return temporary{withoutAddress(err)}
	case errors.Is(err, errNoImage):
		return err
	}
	return fmt.Errorf("its registry gives a wrong answer: %.300w", err)
}

func explainStatus(status int, whose, user string) error {
	switch isDenied := status == http.StatusUnauthorized || status == http.StatusForbidden; {
	case status == http.StatusNotFound:
		return fmt.Errorf("%w: it has no such image or tag", errRefused)
	case isDenied && whose == "":
		return fmt.Errorf("%w: there is no such image, or it is private and %s has no credentials for it in ~/.docker/config.json on the node", errRefused, user)
	case isDenied:
		return fmt.Errorf("%w: %s credentials are wrong, or give no access to such an image", errRefused, whose)
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return temporary{fmt.Errorf("the registry answers %d %s", status, http.StatusText(status))}
	}
	return fmt.Errorf("%w with %d %s", errRefused, status, http.StatusText(status))
}

// withoutAddress drops the URL, which names the image and may hold a signature.
func withoutAddress(err error) error {
	if request, isRequest := errors.AsType[*url.Error](err); isRequest {
		return request.Err
	}
	return err
}

// isMismatch tells the library's own check of a digest from a broken connection. Its error has no exported type.
func isMismatch(err error) bool { return strings.HasPrefix(err.Error(), "error verifying") }

// guardedTransport uses plain HTTP for the hosts that the operator has listed, and for no other.
// The library alone would fall back to it for every private address.
type guardedTransport struct {
	inner     http.RoundTripper
	plainHTTP []string
}

func newTransport(plainHTTP []string) http.RoundTripper {
	return guardedTransport{http.DefaultTransport.(*http.Transport).Clone(), plainHTTP}
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if slices.Contains(t.plainHTTP, request.URL.Host) {
		request = request.Clone(request.Context())
		request.URL.Scheme = "http"
		return t.inner.RoundTrip(request)
	}
	if request.URL.Scheme != "https" && request.Response != nil { // It is a redirect.
		return nil, errPlainHTTP
	}
	request = request.Clone(request.Context())
	request.URL.Scheme = "https"
	response, err := t.inner.RoundTrip(request)
	if record, isRecord := errors.AsType[tls.RecordHeaderError](err); isRecord && string(record.RecordHeader[:]) == "HTTP/" {
		return nil, errPlainHTTP
	}
	return response, err
}
