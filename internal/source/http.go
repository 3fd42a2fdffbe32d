package source

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"syscall"
	"time"

	"render-ci/internal/workspace"
)

const (
	stallVariable = "RENDER_CI_FETCH_TIMEOUT"
	// defaultStall lets every attempt end within an app's default time limit.
	defaultStall = 30 * time.Second
	maxRedirects = 10
)

// network holds the machine's settings for fetching. It is made only when a request is needed.
type network struct {
	logins       logins
	repositories repositories
	files        *workspace.Reader
	// stall is how long a server may be silent.
	stall      time.Duration
	transports memo[login, *http.Transport]
}

func newNetwork(repositories repositories, files *workspace.Reader) (*network, error) {
	n := &network{stall: defaultStall, repositories: repositories, files: files}
	var err error
	if text := os.Getenv(stallVariable); text != "" {
		if n.stall, err = time.ParseDuration(text); err != nil || n.stall <= 0 {
			return nil, fail("%s is not a duration", stallVariable).WithFix("write one such as 45s")
		}
	}
	n.logins, err = readLogins()
	return n, err
}

// withAuthority gives a login the config's CA file for a URL, unless the machine names one.
func (n *network) withAuthority(l login, target *url.URL) (_ login, err error) {
	if name := n.repositories.authority(target); name != "" && l.CAFile == "" {
		l.URL = cmp.Or(l.URL, origin(target))
		l.CAFile, err = n.files.Locate(name)
	}
	return l, err
}

// withoutConfig is the network for tools: what is run must not depend on what a pull request can edit.
func (n *network) withoutConfig() *network { return &network{logins: n.logins, stall: n.stall} }

func (n *network) transport(l login) (*http.Transport, error) {
	return n.transports.get(l, func() (*http.Transport, error) {
		config, err := l.tlsConfig()
		dialer := &net.Dialer{Timeout: n.stall, Control: func(_, address string, _ syscall.RawConn) error { return checkDestination(address) }}
		return &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: n.stall / 2,
			DialContext: func(ctx context.Context, protocol, address string) (net.Conn, error) {
				connection, err := dialer.DialContext(ctx, protocol, address)
				if err != nil {
					return nil, err
				}
				return watched{connection, n.stall}, nil
			},
		}, err
	})
}

// checkDestination keeps a pull request's URL from the services that give a cloud machine its credentials.
func checkDestination(address string) error {
	destination, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	switch host := destination.Addr().Unmap(); {
	case host.IsLinkLocalUnicast(), host.String() == "fd00:ec2::254", host.String() == "fd20:ce::254", host.String() == "100.100.100.200":
		return fail("%s is a link-local or cloud metadata address, which is never fetched from", host).WithFix("correct the URL")
	}
	return nil
}

// watched is a connection that fails when it has been silent for too long, however long it has been busy.
type watched struct {
	net.Conn
	stall time.Duration
}

func (w watched) Read(data []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(w.stall)) // fails only on a closed connection, as Read will
	return w.Conn.Read(data)
}

func (w watched) Write(data []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(w.stall)) // as above
	return w.Conn.Write(data)
}

// visit is the requests made on behalf of one repository. Each of them, redirects too, gets the
// repository's login if it goes to the same origin, and otherwise the login for its own URL.
type visit struct {
	*network
	home  *url.URL
	login login
	// ownAuth is set for a registry, whose client answers challenges itself.
	ownAuth bool
}

func (v visit) RoundTrip(request *http.Request) (*http.Response, error) {
	l, atHome := v.login, origin(request.URL) == origin(v.home)
	if redirected := request.Response != nil; !atHome && (redirected || !l.PassAll) {
		l = v.logins.find(request.URL)
	}
	l, err := v.withAuthority(l, request.URL)
	if err != nil {
		return nil, err
	}
	transport, err := v.transport(l)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "render-ci")
	request.Header.Del("Referer") // it may hold a token in its query
	if l.hasCredentials() && !v.ownAuth {
		request.SetBasicAuth(l.Username, l.Password)
	}
	response, err := transport.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	problem := &statusError{code: response.StatusCode, url: request.URL, hadCredentials: l.hasCredentials(), elsewhere: !atHome && v.login.hasCredentials()}
	if v.ownAuth && !problem.mayPass() {
		return response, nil
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		problem.retryAfter = time.Duration(min(seconds, 86400)) * time.Second
	} else if when, err := http.ParseTime(response.Header.Get("Retry-After")); err == nil {
		problem.retryAfter = time.Until(when)
	}
	_ = response.Body.Close() // never shown: a server may echo the request's headers
	return nil, problem
}

func (v visit) client() *http.Client {
	return &http.Client{Transport: v, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		first := earlier[0].URL
		switch {
		case len(earlier) >= maxRedirects:
			return fail("%s redirects without end", WithoutSecrets(first.String())).WithFix("correct the URL")
		case first.Scheme == "https" && next.URL.Scheme != "https":
			return fail("%s redirects to plain HTTP", WithoutSecrets(first.String())).WithFix("have the server stay with HTTPS")
		case origin(next.URL) != origin(first):
			next.Header.Del("Authorization") // Go would keep it for another port or a subdomain
		}
		return nil
	}}
}

// get copies the body at address, which repository led to, into w.
func (n *network) get(ctx context.Context, repository, address string, limit int64, w io.Writer) error {
	home, err := url.Parse(repository)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if _, isIndex := w.(*indexText); !isIndex {
		// Some servers call a .tgz gzip-encoded, and Go would then hand over other bytes than were published.
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := visit{network: n, home: home, login: n.logins.find(home).withUser(home.User)}.client().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return &statusError{code: response.StatusCode, url: response.Request.URL}
	}
	if response.ContentLength <= limit {
		if size, err := io.Copy(w, io.LimitReader(response.Body, limit+1)); err != nil || size <= limit {
			return err
		}
	}
	return tooLarge(WithoutSecrets(address), limit)
}

func tooLarge(what string, limit int64) error {
	return fail("%s is larger than the limit of %d MiB", what, limit>>20).WithFix("check that the URL names what you mean")
}
