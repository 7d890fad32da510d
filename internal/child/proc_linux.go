package child

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	lastSignal = 64
	// tick is the unit of times in /proc.
	tick = time.Second / 100
	// reuseSlack allows for coarse file times and small steps of the clock.
	reuseSlack = 10 * time.Second
)

// endWithParent asks for SIGTERM, since after SIGKILL a server's workers would live on.
func endWithParent(sys *syscall.SysProcAttr) { sys.Pdeathsig = syscall.SIGTERM }

// procIsOurs reports whether /proc is mounted and numbers processes as confd does.
func procIsOurs() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

// procStatus returns the lines of /proc/PID/status by name: none if it cannot be read.
func procStatus(pid string) map[string]string {
	text, _ := os.ReadFile("/proc/" + pid + "/status")
	status := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		status[name] = strings.TrimSpace(value)
	}
	return status
}

type procStat struct {
	zombie  bool
	group   int
	started time.Duration // after boot
}

func readStat(pid string) (stat procStat, ok bool) {
	text, _ := os.ReadFile("/proc/" + pid + "/stat")
	// The name before the fields may hold anything. Field n of proc(5) is fields[n-3].
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) < 20 {
		return stat, false
	}
	ticks, _ := strconv.ParseInt(fields[19], 10, 64)
	stat.group, _ = strconv.Atoi(fields[2])
	stat.started = time.Duration(ticks) * tick
	stat.zombie = fields[0] == "Z" && fields[17] == "1" // other threads can outlive the first
	return stat, true
}

// handles reports whether the process would survive sig, if that can be known.
func handles(pid int, sig os.Signal) (ready, known bool) {
	number, _ := sig.(syscall.Signal)
	if number < 1 || number == syscall.SIGKILL || !procIsOurs() {
		return false, false
	}
	status := procStatus(strconv.Itoa(pid))
	var set uint64
	for _, name := range []string{"SigCgt", "SigBlk", "SigIgn"} {
		mask, err := strconv.ParseUint(status[name], 16, 64)
		if err != nil {
			return false, false
		}
		set |= mask
	}
	// A shell blocks every signal while it forks, and Go's runtime catches them all
	// before the program asks for any. Such a set says nothing about this one.
	return set&(1<<(number-1)) != 0, bits.OnesCount64(set) < 48
}

// onlyZombies reports whether all of a group is dead and merely not reaped.
func onlyZombies(group int) bool {
	entries, err := os.ReadDir("/proc")
	if err != nil || !procIsOurs() {
		return false
	}
	for _, entry := range entries {
		if stat, ok := readStat(entry.Name()); ok && stat.group == group && !stat.zombie {
			return false
		}
	}
	return true
}

// isConfd reports whether a signal to pid would reach confd or its init. Threads count:
// they have the low numbers that a service in another container is likely to have.
func isConfd(pid int) bool {
	threadOf := func(process int) bool { return pid == process || unix.Tgkill(process, pid, 0) == nil }
	return threadOf(os.Getpid()) || underInit() && threadOf(1)
}

// checkProcess refuses a process that the pid file cannot have meant.
// What /proc does not show is left for the signal to find.
func checkProcess(pid int, path string, file fs.FileInfo) error {
	name := strconv.Itoa(pid)
	stat, ok := readStat(name)
	status := procStatus(name)
	if !ok || len(status) == 0 || !procIsOurs() {
		return nil
	}
	if stat.zombie {
		return errors.New("which has exited and is a zombie; start the service")
	}
	if status["Tgid"] != name {
		return fmt.Errorf("which is only a thread of process %s, so the pid was reused; start the service", status["Tgid"])
	}
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) == nil {
		if late := time.Since(file.ModTime()) - (time.Duration(uptime.Nano()) - stat.started); late > reuseSlack {
			return fmt.Errorf("which is %q and started %s after the file was written, so the pid was reused; "+
				"start the service, or touch the file if this is the right process and the clock has jumped", status["Name"], late.Round(time.Second))
		}
	}
	// Whoever owns a link chooses the file, and so the pid.
	if link, err := os.Lstat(path); err == nil {
		if err := checkOwner(link, status["Uid"]); err != nil {
			return err
		}
	}
	return checkOwner(file, status["Uid"])
}

// checkOwner applies the rule of kill(2) to the file's owner, who could otherwise have root signal anything.
func checkOwner(file fs.FileInfo, processUIDs string) error {
	var actual, effective, saved uint32
	if _, err := fmt.Sscan(processUIDs, &actual, &effective, &saved); err != nil {
		return fmt.Errorf("whose user is unknown: %w", err)
	}
	if owner := file.Sys().(*syscall.Stat_t).Uid; owner != 0 && owner != actual && owner != saved {
		return fmt.Errorf("which belongs to user %d, but the file belongs to user %d; the file must belong to root or to the process's user", actual, owner)
	}
	return nil
}
