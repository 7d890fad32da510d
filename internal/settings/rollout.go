package settings

const rolloutAbout = `It talks to the store directly, and needs no daemon. NAME may be left out if the confdir has one rollout.

Actions:
  status    show the change, its keys, the wave, the hosts, and which hosts failed and why
  abort     halt now; the hosts that applied the change roll back
  retry     start a halted change again from the canary
  promote   skip the rest of the current wave's bake time
  release   release the store's current keys to every host at once, for an emergency
  reset     create a new rollout record, in which the current keys count as released

status exits 0 if the store's keys are released, 1 if they are halted, 2 on a failure and 3 while
the rollout is in progress. With -wait it waits until they are released or halted, for use in CI.`

// RolloutActions returns the words that may follow "confd rollout".
func RolloutActions() []string {
	return []string{"status", "abort", "retry", "promote", "release", "reset"}
}

// GatesRollout reports whether the command is confd rollout status, whose exit status is a verdict.
func (s Settings) GatesRollout() bool {
	return s.Command == "rollout" && len(s.Args) > 0 && s.Args[0] == "status"
}

func (l *loader) settleRollout() error {
	switch {
	case len(l.Args) > 1 && l.Args[1] == "": // an unset shell variable must not stand for the only one
		return usagef("the rollout's name is empty; give the name of a [rollout] table")
	case l.Wait > 0 && !l.GatesRollout():
		return usagef("confd rollout %s does not wait; remove -wait, and run confd rollout status -wait after it", l.Args[0])
	}
	return nil
}

func (l *loader) refuseNoopRollout() error {
	if l.Command == "rollout" && l.Noop && !l.GatesRollout() {
		return usagef("-noop does not work with confd rollout %s; remove it, or give -noop=false", l.Args[0])
	}
	return nil
}
