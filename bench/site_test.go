//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/confd/confd/internal/testserver"
)

// site is a folder in which one program does one job.
type site struct {
	*data
	program program
	job     job
	dir     string
	env     []string
}

func (d *data) newSite(p program, j job) *site {
	sites++
	s := &site{data: d, program: p, job: j, dir: filepath.Join(root, fmt.Sprint(sites)), env: []string{"PATH=" + os.Getenv("PATH")}}
	s.env = append(s.env, "STATE_DIRECTORY="+filepath.Join(root, "state"))
	must(d.b, os.MkdirAll(filepath.Join(s.dir, "out"), 0o755))
	if d.store == "env" {
		for key, value := range d.values {
			s.env = append(s.env, strings.ToUpper(strings.ReplaceAll(key[1:], "/", "_"))+"="+value)
		}
	}
	return s
}

func (s *site) out(name string) string { return filepath.Join(s.dir, "out", name) }

func (s *site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	must(s.b, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.b, os.WriteFile(path, []byte(text), 0o644))
}

// right returns an error unless every file has the right bytes.
func (s *site) right() error {
	for name, want := range s.want(s.job) {
		if got, err := os.ReadFile(s.out(name)); string(got) != want {
			return fmt.Errorf("%s has rendered %s wrongly: %.80q (%w)", s.program.name, name, got, err)
		}
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// once runs the job into an empty folder, and returns its time.
func (s *site) once() (ms float64) {
	cmd := s.program.configure(s, s.job)
	// Or the program's own syncs would pay for the files that were written before it.
	syscall.Sync()
	began := time.Now()
	out, err := cmd.CombinedOutput()
	ms = milliseconds(time.Since(began))
	if err != nil {
		s.b.Fatalf("%s: %v\n%s", s.program.name, err, out)
	}
	must(s.b, s.right())
	return ms
}

// daemon is a program that watches. Each of its reloads writes a byte to a pipe.
type daemon struct {
	*site
	*testserver.Process
	pipe *os.File
}

// quiet is long enough for a program to end a round, and for confd to count the next change as a lone one.
const quiet = 400 * time.Millisecond

func (s *site) launch() *daemon {
	path := filepath.Join(s.dir, "reloads")
	must(s.b, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	must(s.b, err)
	s.job.watch, s.job.reload = true, "echo >"+path
	return &daemon{s, testserver.StartCmd(s.b, s.program.configure(s, s.job)), pipe}
}

// watch starts the job and lets its first pass end.
func (s *site) watch() *daemon {
	d := s.launch()
	d.settle()
	syscall.Sync()
	return d
}

// settle waits until the files are right and reloads have stopped. It returns their number and the time of the last.
func (d *daemon) settle() (reloads int, last time.Time) {
	buf := make([]byte, 4096)
	for deadline := time.Now().Add(5 * testserver.Patience); ; {
		must(d.b, d.pipe.SetReadDeadline(time.Now().Add(quiet)))
		if n, err := d.pipe.Read(buf); err == nil {
			reloads, last = reloads+n, time.Now()
		} else if err := d.right(); err == nil && reloads > 0 {
			return reloads, last
		} else if d.Exited() || time.Now().After(deadline) {
			d.b.Fatalf("after %d reloads: %v\n%s", reloads, err, d.Log())
		}
	}
}

// timeChange returns the time from a write to n services until the last reload for it, and the number of those.
func (d *daemon) timeChange(n int) (ms float64, reloads int) {
	began := time.Now()
	d.change(d.writes, n)
	reloads, last := d.settle()
	return milliseconds(last.Sub(began)), reloads
}

func (d *daemon) close() {
	d.Kill()
	d.pipe.Close()
}

// scan reads numbers from one of the process's files, starting after the last occurrence of mark.
func (d *daemon) scan(file, mark string, into ...any) {
	text, err := os.ReadFile(file)
	must(d.b, err)
	_, err = fmt.Sscan(string(text[strings.LastIndex(string(text), mark)+len(mark):]), into...)
	must(d.b, err)
}

func (d *daemon) residentMB() (mb float64) {
	d.scan(fmt.Sprintf("/proc/%d/status", d.PID()), "VmRSS:", &mb)
	return mb * 1024 / 1e6
}

// cpu returns the time that its threads, and the commands that it has waited for, have run.
func (d *daemon) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", d.PID()))
	for _, thread := range threads {
		var ns time.Duration
		text, _ := os.ReadFile(thread) // it may have just ended
		_, _ = fmt.Sscan(string(text), &ns)
		total += ns
	}
	fields := make([]any, 15)
	for i := range fields {
		fields[i] = new(string)
	}
	var user, system time.Duration
	fields[13], fields[14] = &user, &system
	d.scan(fmt.Sprintf("/proc/%d/stat", d.PID()), ")", fields...)
	return total + (user+system)*10*time.Millisecond
}
