package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/resource/status"
)

var (
	soakSeed    = flag.Uint64("soak.seed", 1, "fixes the soak's writes and faults, though not their timing; 0 picks a seed")
	soakChanges = flag.Int("soak.changes", 4000, "the least number of keys that the soak writes or deletes")
	soakRounds  = flag.Int("soak.rounds", 2, "how many storms those are spread over; at least 2")
	soakSilence = flag.Bool("soak.silence", false, "leave black-holed connections open until confd gives them up, which takes seconds")
)

// soak is one confd that follows three stores, and all that is done to it.
type soak struct {
	*site
	rand    *rand.Rand
	stores  []*soakStore
	confd   *testserver.Process
	addr    string
	changes int
	serial  int
	// lasting are the faults that have begun and not ended.
	lasting []lastingFault
	faults  map[string]int
}

func TestSoak(t *testing.T) {
	t.Parallel()
	if *soakRounds < 2 {
		t.Fatal("-soak.rounds must be at least 2, since the middle round is compared with the last")
	}
	s, began := startSoak(t), time.Now()
	var early usage
	for round := 1; round <= *soakRounds; round++ {
		settled := s.round(*soakChanges / *soakRounds)
		now := s.usage()
		// The history grows until each resource has reached its limit of entries.
		if round == *soakRounds/2 {
			early = now
		}
		var history []status.Change
		s.decode("history", &history)
		t.Logf("round %d: %d changes, settled in %.1fs; %s, %d entries in the history", round, s.changes, settled.Seconds(), now, len(history))
	}
	var late usage
	s.confd.Await(func() error {
		late = s.usage()
		return late.flatSince(early)
	})
	stop(t, s.confd)
	t.Logf("%d changes in %.0fs; faults: %v", s.changes, time.Since(began).Seconds(), s.faults)
	for _, command := range soakCommands {
		t.Logf("%s_cmd ran %d times and failed %d times", command,
			strings.Count(s.read("ran"), command), strings.Count(s.read("failed"), command))
	}
	t.Logf("early: %s", early)
	t.Logf("late:  %s", late)
}

func startSoak(t *testing.T) *soak {
	seed := *soakSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("seed %d", seed)
	s := &soak{
		site: newSite(t, nil), rand: rand.New(rand.NewPCG(seed, 0)), addr: testserver.Addr(t), faults: map[string]int{},
		stores: []*soakStore{soakEtcd(t), soakConsul(t), soakRedis(t)},
	}
	s.writeConfdir()
	for _, store := range s.stores {
		s.fill(store)
	}
	s.env = append(s.env, fmt.Sprint("GOGC=", soakGOGC))
	s.confd = s.start("-watch", "-config-file", "confd.toml", "-cache-dir", "cache", "-metrics-addr", s.addr)
	s.checkpoint()
	return s
}

// round makes at least so many changes, and returns how long confd took to catch up after the faults.
func (s *soak) round(changes int) time.Duration {
	s.storm(changes*3/4, s.allFaults())
	// What was rejected, rolled back or left owed waits for its next change, as docs/failures.md says.
	for _, store := range s.stores {
		s.stamp(store)
	}
	// Nothing below makes a command fail, so confd must catch up with no help.
	s.storm(changes-changes*3/4, s.deal(s.networkFaults())[:2])
	ended := time.Now()
	s.checkpoint()
	settled := time.Since(ended)
	// A fault has confd read the store anew, which would hide a change that a healthy watch had lost.
	// So would a later write of the same key, and so these are few and single.
	for range 300 {
		s.change(1)
	}
	s.checkpoint()
	return settled
}

// storm makes at least so many changes, and begins the faults at even steps among them. It ends them all.
func (s *soak) storm(changes int, faults []soakFault) {
	pace := time.NewTicker(10 * time.Millisecond)
	defer pace.Stop()
	first, begun := s.changes, 0
	for s.changes < first+changes {
		<-pace.C
		s.change([]int{1, 1, 10, 40}[s.rand.IntN(4)])
		s.endFaults(s.changes)
		for ; begun < min(len(faults), (s.changes-first)*(len(faults)+1)/changes); begun++ {
			s.begin(faults[begun], changes/8+s.rand.IntN(changes/3+1))
		}
	}
	s.endFaults(s.changes + changes)
}
