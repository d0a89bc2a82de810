// Command hello is both ends of the demo's service, so that the demo needs no other tool.
//
//	hello serve PORT
//	hello fetch URL
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

const timeout = 30 * time.Second

func main() {
	log.SetFlags(0)
	actions := map[string]func(string) error{"serve": serve, "fetch": fetch}
	if len(os.Args) != 3 || actions[os.Args[1]] == nil {
		log.Fatal("usage: hello serve PORT, or hello fetch URL")
	}
	if err := actions[os.Args[1]](os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func serve(port string) error {
	server := http.Server{
		Addr:        net.JoinHostPort("127.0.0.1", port),
		ReadTimeout: timeout,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Printf("%s %q\n", r.Method, r.URL.Path)
			fmt.Fprintf(w, "Hello from job %s on %s, port %s\n", os.Getenv("CLUSTERCTL_JOB"), os.Getenv("CLUSTERCTL_NODE"), port)
		}),
	}
	fmt.Println("serving on", server.Addr)
	return server.ListenAndServe()
}

// fetch gives a service that has only just been placed the time to open its port.
func fetch(url string) error {
	client := http.Client{Timeout: timeout}
	for deadline := time.Now().Add(timeout); ; time.Sleep(50 * time.Millisecond) {
		if err := get(&client, url); !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			return err
		}
	}
}

func get(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return errors.Join(err, response.Body.Close())
}
