package client

import "strings"

// Address returns what Options.Server must be for another client to call the same servers.
// The one that this client calls now comes first.
func (c *Client) Address() string {
	turn, present, err := c.servers.present()
	if err == nil && c.servers.locate != nil {
		return present.String()
	}
	urls := make([]string, len(c.servers.urls))
	for offset := range urls {
		urls[offset] = c.servers.urls[(c.servers.indexOf(turn)+offset)%len(urls)].String()
	}
	return strings.Join(urls, ",")
}
