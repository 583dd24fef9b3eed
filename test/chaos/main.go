// Command chaos drives two built gateways through faults, on private RabbitMQ
// nodes, and then accounts for every message. It exits with 1 if the promise was broken.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// dirVariable names the run's folder to the process that the supervisor starts.
const dirVariable = "HOPGATE_CHAOS_DIR"

func main() {
	log.SetFlags(log.Ltime)
	p, err := parsePlan(flag.CommandLine, os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	if dir := os.Getenv(dirVariable); dir != "" {
		err = p.run(folder(dir))
	} else {
		err = p.supervise()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// folder holds a run's logs, which a failed run keeps, and its scratch folder, which none does.
type folder string

func (f folder) log(name string) string     { return filepath.Join(string(f), name+".log") }
func (f folder) scratch(name string) string { return filepath.Join(string(f), "scratch", name) }

func (p plan) run(dir folder) error {
	if p.sabotage != "" {
		p.gateway = dir.scratch(flawedBinary)
	}
	w := &world{plan: p, dir: dir}
	c := newCampaign(w)
	if err := w.open(); err != nil {
		return err
	}
	err := c.run()
	found := w.ledger.audit()
	fmt.Printf("\nRabbitMQ %s, %d nodes, topology %s, seed %d\n%s%s", w.cluster[0].Version, p.nodes, p.topology, p.seed, c, found)

	switch {
	case p.sabotage == "":
		return errors.Join(err, found.breach(), errors.Join(w.breaches...))
	case err != nil:
		return err
	case len(flaws[p.sabotage].evidence(found)) == 0:
		return errors.New("the flaw went unnoticed")
	default:
		fmt.Println("the flaw was found")
		return nil
	}
}
