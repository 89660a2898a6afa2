// Package app is the scan program: its flags, its connections and its outputs.
package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/internal/program/prometheusflags"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/demo"
	"github.com/trimtab-go/trimtab/internal/scan/output"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

type program struct {
	stdout, stderr io.Writer

	kubeconfig, context   string
	prometheus            prometheus.Options
	report, out           string
	demo, json, overwrite bool
}

// Define returns what daemon.Main needs. The report goes to stdout, and progress to stderr.
func Define(stdout, stderr io.Writer) func(*flag.FlagSet) daemon.Run {
	return func(set *flag.FlagSet) daemon.Run {
		p := &program{stdout: stdout, stderr: stderr}
		set.StringVar(&p.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; by default, the one that kubectl uses")
		set.StringVar(&p.context, "context", "", "the `name` of the kubeconfig's context; by default, the current one")
		prometheusflags.Register(set, &p.prometheus, "the `URL` of Prometheus, or "+noPrometheus+"; by default it is looked for in the cluster", time.Minute)
		set.BoolVar(&p.demo, "demo", false, "scan a generated cluster, with no set-up")
		set.BoolVar(&p.json, "json", false, "print JSON in place of text")
		set.StringVar(&p.report, "report", "", "also write the report to this `file`, as one web page")
		set.StringVar(&p.out, "out", "", "write a cloud-config and inactive intents into this `folder`")
		set.BoolVar(&p.overwrite, "overwrite", false, "let --report and --out replace files")
		return p.run
	}
}

func (p *program) run(ctx context.Context) error {
	if err := p.check(); err != nil {
		return err
	}
	in, err := p.input(ctx)
	if err != nil {
		return err
	}
	in.Progress = newProgress(p.stderr).show
	result, err := scan.Run(ctx, in)
	if err != nil {
		return err
	}
	return errors.Join(p.print(result), p.save(result))
}

// check refuses before the scan what would fail after it.
func (p *program) check() error {
	var paths []string
	if p.report != "" {
		paths = append(paths, p.report)
	}
	if p.out != "" {
		paths = append(paths, filepath.Join(p.out, output.CloudConfigFile), filepath.Join(p.out, output.IntentsFile))
	}
	switch options := p.prometheus; {
	case p.demo && p.kubeconfig+p.context+options.Endpoint != "":
		return errors.New("--demo reads no cluster, so it takes no --kubeconfig, --context or --prometheus")
	case options.Endpoint == "" && options.TokenFile+options.Username+options.PasswordFile+options.Tenant+options.CAFile != "":
		return errors.New("the flags for Prometheus's credentials need --prometheus")
	case p.overwrite:
		return nil
	}
	return output.CheckFree(paths...)
}

func (p *program) input(ctx context.Context) (scan.Input, error) {
	if p.demo {
		in, _ := demo.New(demo.Shop)
		return in, nil
	}
	return p.connect(ctx)
}

func (p *program) print(result *scan.Result) error {
	if !p.json {
		return output.Text(p.stdout, result)
	}
	encoder := json.NewEncoder(p.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

func (p *program) save(result *scan.Result) error {
	if p.report != "" {
		var page bytes.Buffer
		if err := output.HTML(&page, result); err != nil {
			return err
		}
		if err := output.WriteFile(p.report, page.Bytes(), p.overwrite); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
		fmt.Fprintln(p.stderr, "Wrote", p.report)
	}
	if p.out != "" {
		if err := output.WriteDir(p.out, result, p.overwrite); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		fmt.Fprintf(p.stderr, "Wrote %s and %s in %s\n", output.CloudConfigFile, output.IntentsFile, p.out)
	}
	return nil
}
