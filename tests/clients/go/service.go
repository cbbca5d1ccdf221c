// A service on fargo, driven as ../README.md describes. It speaks XML, or JSON if FARGO_JSON is set.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hudl/fargo"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	must(err)
	return value
}

// fargo leaves renewal to its caller. This is what go-kit does with it.
func renew(eureka *fargo.EurekaConnection, self *fargo.Instance) {
	err := eureka.HeartBeatInstance(self)
	if status, known := fargo.HTTPResponseStatusCode(err); known && status == http.StatusNotFound {
		err = eureka.ReregisterInstance(self)
	}
	must(err)
}

func answer(eureka *fargo.EurekaConnection, name string) {
	var addresses []string
	app, err := eureka.GetApp(name)
	if !errors.As(err, &fargo.AppNotFoundError{}) {
		must(err)
		for _, each := range app.Instances {
			addresses = append(addresses, fmt.Sprintf("%s:%d", each.HostName, each.Port))
		}
	}
	// The whole listing has a decoder of its own.
	_, err = eureka.GetApps()
	must(err)
	fmt.Println("found", strings.Join(addresses, " "))
}

func readLines(lines chan<- string) {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		lines <- input.Text()
	}
	close(lines)
}

func main() {
	url, app, port, lease := os.Args[1], os.Args[2], os.Args[3], os.Args[4]
	urls := strings.Split(strings.TrimSuffix(url, "/"), "/,")
	// fargo picks a server for each request, and reads its registration back at once, before a peer can have it.
	eureka := fargo.NewConn(urls[0])
	eureka.UseJson = os.Getenv("FARGO_JSON") != ""
	self := &fargo.Instance{
		InstanceId:     "127.0.0.1:" + app + ":" + port,
		HostName:       "127.0.0.1",
		IPAddr:         "127.0.0.1",
		App:            app,
		VipAddress:     app,
		Port:           number(port),
		PortEnabled:    true,
		Status:         fargo.UP,
		DataCenterInfo: fargo.DataCenterInfo{Name: fargo.MyOwn},
		LeaseInfo:      fargo.LeaseInfo{RenewalIntervalInSecs: 1, DurationInSecs: int32(number(lease))},
	}
	must(eureka.RegisterInstance(self))
	eureka.ServiceUrls = urls

	questions := make(chan string)
	go readLines(questions)
	for beats := time.Tick(time.Second); ; {
		select {
		case <-beats:
			renew(&eureka, self)
		case name, open := <-questions:
			if !open {
				must(eureka.DeregisterInstance(self))
				return
			}
			answer(&eureka, name)
		}
	}
}
