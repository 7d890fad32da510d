package schedule

import (
	"cmp"
	"slices"
)

// takeTurn reports whether g may open a transaction. Groups with one verify_cmd, or else one health_cmd,
// go one at a time, or each would be judged and reloaded with the other's files.
func (s *State) takeTurn(g *group) bool {
	line := cmp.Or(g.policy.VerifyCmd, g.policy.HealthCmd)
	if line == "" || s.mode == Once { // which sees to that with Close
		return true
	}
	if g.turn != line {
		s.passTurn(g)
		g.turn, s.verifying[line] = line, append(s.verifying[line], g)
	}
	return s.verifying[line][0] == g
}

func (s *State) passTurn(g *group) {
	if g.turn == "" {
		return
	}
	waiting := slices.DeleteFunc(s.verifying[g.turn], func(other *group) bool { return other == g })
	if s.verifying[g.turn] = waiting; len(waiting) > 0 {
		s.touch(waiting[0])
	} else {
		delete(s.verifying, g.turn)
	}
	g.turn = ""
}

// queue has g wait for its turn in a polling pass, which goes in file-name order as in the original confd.
// It overtakes none that waits from before, or a pass that outlasts the interval would never reach its last groups.
func (s *State) queue(g *group) {
	if g.queued {
		return
	}
	at := len(s.polled)
	for at > 0 && !s.polled[at-1].polling && s.polled[at-1].queuedIn == s.generation && s.polled[at-1].rank > g.rank {
		at--
	}
	g.queued, g.queuedIn, s.polled = true, s.generation, slices.Insert(s.polled, at, g)
}

// passPollTurn admits the next group when the one before it has finished, or has had its time.
func (s *State) passPollTurn() {
	for len(s.dirty) == 0 && len(s.polled) > 0 {
		switch g := s.polled[0]; {
		case !g.polling:
			g.polling, g.admitted, s.pollAt = true, true, s.now.Add(PollTurn)
			s.touch(g)
		case g.round == nil || !s.pollAt.After(s.now):
			g.polling, g.queued, s.polled = false, false, s.polled[1:]
			s.touch(g) // it may have been woken again meanwhile
		default:
			return
		}
	}
}
