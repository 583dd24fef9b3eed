// Package deploy_test holds the deployment files to what the gateway does.
package deploy_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
)

func load(t *testing.T, path string) *model.Routes {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	// In a folder of its own, no operator's .env is read.
	routes, err := config.Parse(filepath.Join(t.TempDir(), "routes.yaml"), string(text), config.Options{StandIns: true})
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return routes
}

// number reads the number that a pattern captures in a file.
func number(t *testing.T, path, pattern string) int64 {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has no %s", path, pattern)
	}
	n, err := strconv.ParseInt(string(match[1]), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func seconds(t *testing.T, path, pattern string) time.Duration {
	t.Helper()
	return time.Duration(number(t, path, pattern)) * time.Second
}

func TestRoutesFilesLoad(t *testing.T) {
	found := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "routes.yaml" {
			found++
			if warnings := load(t, path).Warnings; len(warnings) > 0 {
				t.Errorf("%s: %v", path, warnings)
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Errorf("found %d routes files: %v", found, err)
	}
}

func TestGracePeriodsOutlastTheDrain(t *testing.T) {
	const closing = 10 * time.Second // for the consumers and the exporters, after the drain
	const deployment = "kubernetes/deployment.yaml"
	preStop := seconds(t, deployment, `\[sleep, "(\d+)"\]`)
	for routes, grace := range map[string]time.Duration{
		"compose/config/routes.yaml": seconds(t, "compose/compose.yaml", `stop_grace_period: (\d+)s`),
		"kubernetes/routes.yaml":     seconds(t, deployment, `terminationGracePeriodSeconds: (\d+)`) - preStop,
		// The unit runs what "gateway init" writes.
		"../routes.yaml": seconds(t, "systemd/hopgate.service", `TimeoutStopSec=(\d+)s`),
	} {
		if drain := load(t, routes).Server.Drain; grace < drain+closing {
			t.Errorf("%s drains for %s, but the gateway is killed %s after SIGTERM", routes, drain, grace)
		}
	}
}

func TestMemoryLimitsLeaveRoomForDeliveriesAndPublishes(t *testing.T) {
	const publishing = 512 << 20
	for _, setup := range []struct{ routes, file, limit string }{
		{"compose/config/routes.yaml", "compose/compose.yaml", `mem_limit: (\d+)g`},
		{"kubernetes/routes.yaml", "kubernetes/deployment.yaml", `limits: {memory: (\d+)Gi`},
		{"../routes.yaml", "systemd/hopgate.service", `MemoryMax=(\d+)G`},
	} {
		held := int64(load(t, setup.routes).Server.Memory)
		soft, hard := number(t, setup.file, `GOMEMLIMIT\D+(\d+)MiB`)<<20, number(t, setup.file, setup.limit)<<30
		if soft < held+publishing || soft > hard*4/5 {
			t.Errorf("%s: server.memory is %d, GOMEMLIMIT %d and the limit %d", setup.file, held, soft, hard)
		}
	}
}
