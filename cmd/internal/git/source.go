package git

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

const (
	maxNameBytes = 2048
	// minTokenBytes tells a user's name that is a token from one such as "oauth2".
	minTokenBytes = 16
)

// Source is a ref of a repository.
type Source struct {
	// Repo is the URL without its credentials.
	Repo, Ref string
	url       string
	// secrets are the spellings of those credentials, each before its parts.
	secrets     []string
	hasPassword bool
}

// NewSource checks a URL and a ref. Its errors repeat neither, since they may hold a password.
func NewSource(repo, ref string) (Source, error) {
	switch {
	case repo == "" || len(repo) > maxNameBytes || strings.HasPrefix(repo, "-") || strings.ContainsFunc(repo, unicode.IsControl):
		return Source{}, errors.New("--repo takes a repository's URL or directory, which does not start with -")
	case ref == "" || len(ref) > maxNameBytes || notRef().MatchString(ref):
		return Source{}, errors.New("--ref takes the name of a branch or a tag, or a commit's id, which does not start with - or +")
	}
	source := Source{Repo: repo, Ref: ref, url: repo}
	scheme, rest, isURL := strings.Cut(repo, "://")
	if isURL && scheme != "file" {
		err := source.hideCredentials(scheme, rest)
		return source, err
	}
	if before, _, _ := strings.Cut(repo, "/"); !strings.Contains(before, ":") || filepath.IsAbs(repo) {
		var err error
		source.url, err = filepath.Abs(repo)
		return source, err
	}
	if !isURL && passwordWithoutScheme().MatchString(repo) {
		return Source{}, errors.New("--repo seems to hold a password, which needs a URL that starts with https://")
	}
	return source, nil
}

var (
	notRef                = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-+]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{`) })
	passwordWithoutScheme = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:.*@`) })
)

func (s *Source) hideCredentials(scheme, rest string) error {
	credentials, place, found := strings.Cut(rest, "@")
	// git would take part of such a password for the host, and print it.
	if strings.ContainsAny(rest, "?#") || found && (strings.Contains(credentials, "/") || strings.Contains(place, "@")) {
		return errors.New("--repo is ambiguous: write ? as %3F and # as %23, an @ that does not end the password as %40, and a / in the password as %2F")
	}
	user, password, _ := strings.Cut(credentials, ":")
	if !found || password == "" && strings.Contains(scheme, "ssh") {
		return nil
	}
	s.Repo = scheme + "://" + place
	s.hasPassword = password != ""
	secrets := []string{credentials + "@", password}
	if len(user) >= minTokenBytes {
		secrets = append(secrets, user)
	}
	for _, secret := range secrets {
		if decoded, _ := url.PathUnescape(secret); secret != "" { // A bad escape leaves only the one spelling.
			s.secrets = append(s.secrets, secret, cmp.Or(decoded, secret))
		}
	}
	return nil
}

// Redact returns text without the URL's credentials.
func (s Source) Redact(text string) string {
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
