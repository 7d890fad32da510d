package monitor

import (
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/confd/confd/resource/status"
)

// maxScrapes bounds the memory that scrapes of many resources take at once.
const maxScrapes = 8

func metrics(src Source, log *slog.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{src})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling:       promhttp.ContinueOnError,
		ErrorLog:            scrapeLog{log},
		MaxRequestsInFlight: maxScrapes,
	})
}

type scrapeLog struct{ log *slog.Logger }

func (l scrapeLog) Println(v ...any) { l.log.Debug("A scrape was incomplete: " + fmt.Sprint(v...)) }

// collector makes every series from one report, so those of a removed resource go with it.
type collector struct{ src Source }

// Describe says nothing, which leaves the registry to check each scrape.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	report, out := c.src.Report(), sink(ch)
	out.gauge("build_info", "Always 1; the labels give the versions.", "version", "goversion")(1, c.src.Version, runtime.Version())
	out.gauge("ready", "Whether every resource has been applied at least once.")(number(report.Ready))
	out.gauge("problems", "Errors that are not tied to a resource or store, such as a broken confd.toml.")(float64(len(report.Problems)))
	out.stores(report.Stores)
	out.resources(report.Resources)
	out.failures(report.Resources)
	out.rollouts(report.Rollouts)
	out.certificates(report.Certificates)

	h := report.ChangeToReload
	desc := prometheus.NewDesc("confd_change_to_reload_seconds", "Time from seeing a change to the end of its reload.", nil, nil)
	ch <- prometheus.MustNewConstHistogram(desc, h.Count, h.Sum.Seconds(), h.Buckets())
}

type sink chan<- prometheus.Metric

func (out sink) stores(stores []status.Store) {
	connected := out.gauge("store_connected", "Whether the last read worked and no watch has failed since.", "store")
	staleness := out.gauge("store_staleness_seconds", "Time since the keys in use were known to be current; 0 while they are.", "store")
	cached := out.gauge("store_cached", "Whether keys from -cache-dir are in use.", "store")
	for _, s := range stores {
		connected(number(s.Connected), s.Name)
		staleness(age(s.StaleSince, time.Now()).Seconds(), s.Name)
		cached(number(s.Cached), s.Name)
	}
}

func (out sink) resources(resources []status.Resource) {
	failing := out.gauge("resource_failing", "Whether the resource is failing.", "resource")
	owed := out.gauge("resource_reload_owed", "Whether a reload is pending: the destination file has changed, and no reload has succeeded since.", "resource")
	success := out.gauge("resource_last_success_timestamp_seconds", "When the destination file was last written or found in sync.", "resource")
	change := out.gauge("resource_last_change_timestamp_seconds", "When this process last wrote the destination file.", "resource")
	paused := out.gauge("resource_paused_timestamp_seconds", "When the resource was paused; absent unless it is.", "resource")
	until := out.gauge("resource_paused_until_timestamp_seconds", "When the resource's pause expires; absent if the pause has no end time.", "resource")
	unhealthy := out.gauge("resource_unhealthy", "1 while the destination file is in sync and health_cmd fails; absent otherwise.", "resource")
	states := map[status.State]float64{status.Waiting: 0, status.OK: 0, status.Differs: 0, status.Failing: 0, status.Paused: 0, status.Unhealthy: 0, status.Held: 0}
	for _, r := range resources {
		states[r.State]++
		failing(number(r.State == status.Failing), r.Name)
		owed(number(r.ReloadOwed), r.Name)
		timestamp(success, r.LastSuccess, r.Name)
		timestamp(change, r.LastChange, r.Name)
		if r.Pause != nil {
			timestamp(paused, r.Pause.Since, r.Name)
			timestamp(until, r.Pause.Until, r.Name)
		}
		if r.State == status.Unhealthy {
			unhealthy(1, r.Name)
		}
	}
	count := out.gauge("resources", "Resources in each state.", "state")
	for state, n := range states {
		count(n, string(state))
	}
}

func (out sink) rollouts(rollouts []status.Rollout) {
	rolling := out.gauge("rollout_rolling", "Whether a rollout is in progress.", "rollout")
	halted := out.gauge("rollout_halted", "Whether the rollout is halted.", "rollout")
	faulty := out.gauge("rollout_faulty", "Whether this host cannot use the rollout's record, or has the same ID as another host.", "rollout")
	wave := out.gauge("rollout_wave", "The number of the current wave; 0 if there is none.", "rollout")
	held := out.gauge("rollout_held_timestamp_seconds", "When the rollout began to hold back a change from this host; absent if nothing is held back.", "rollout")
	progress := out.gauge("rollout_progress_timestamp_seconds", "When this host last saw the rollout's record change.", "rollout")
	for _, r := range rollouts {
		rolling(number(r.Phase == status.Rolling), r.Name)
		halted(number(r.Phase == status.Halted), r.Name)
		faulty(number(r.Error != ""), r.Name)
		wave(float64(r.Wave), r.Name)
		timestamp(held, r.HeldSince, r.Name)
		timestamp(progress, r.Progress, r.Name)
	}
}

// certificates gives a dest with several the times of the first to expire, which the report lists first.
func (out sink) certificates(certificates []status.Certificate) {
	expiry := out.gauge("certificate_expiry_timestamp_seconds", "When the pkiCert certificate in the destination file expires.", "resource", "dest")
	renewal := out.gauge("certificate_renewal_timestamp_seconds", "When the pkiCert certificate is, or was, due for renewal.", "resource", "dest")
	for _, c := range slices.CompactFunc(slices.Clone(certificates), func(a, b status.Certificate) bool { return a.Resource == b.Resource && a.Dest == b.Dest }) {
		timestamp(expiry, c.Expires, c.Resource, c.Dest)
		timestamp(renewal, c.Renews, c.Resource, c.Dest)
	}
}

// failures gives each resource one counter that starts at 0, so that increase() sees the
// first failure. A zero for every step would be eight more series each, so those come with a failure.
func (out sink) failures(resources []status.Resource) {
	total := out.family(prometheus.CounterValue, "resource_failures_total", "Failures of the resource.", "resource")
	byStep := out.family(prometheus.CounterValue, "resource_step_failures_total", "Failures by step; absent until the first.", "resource", "step")
	for _, r := range resources {
		var sum uint64
		for step, n := range r.Failures {
			if sum += n; n > 0 {
				byStep(float64(n), r.Name, string(step))
			}
		}
		total(float64(sum), r.Name)
	}
}

func (out sink) gauge(name, help string, labels ...string) func(float64, ...string) {
	return out.family(prometheus.GaugeValue, name, help, labels...)
}

// family returns the function that adds a series to the metric confd_NAME.
func (out sink) family(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
	desc := prometheus.NewDesc("confd_"+name, help, labels, nil)
	return func(value float64, labelValues ...string) {
		for i, text := range labelValues {
			if !utf8.ValidString(text) {
				labelValues[i] = strconv.Quote(text) // a label must be UTF-8, and this keeps two names apart
			}
		}
		out <- prometheus.MustNewConstMetric(desc, kind, value, labelValues...)
	}
}

// timestamp adds a series unless t is zero.
func timestamp(add func(float64, ...string), t time.Time, labels ...string) {
	if !t.IsZero() {
		add(float64(t.UnixMilli())/1000, labels...)
	}
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func age(since, now time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(0, now.Sub(since))
}
