package output

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scan"
)

// The files that WriteDir writes.
const (
	CloudConfigFile = "cloud-config.ini"
	IntentsFile     = "intents.yaml"
)

// CheckFree returns an error if a file is in the way.
func CheckFree(paths ...string) error {
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists already: choose another place, or pass --overwrite", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// WriteFile makes the file's folder too. It replaces a file only if overwrite is true.
func WriteFile(path string, data []byte, overwrite bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if overwrite {
		flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	}
	// A user may add a token to the cloud-config.
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// WriteDir writes the cloud-config and the intents.
func WriteDir(dir string, r *scan.Result, overwrite bool) error {
	intents, err := intents(r)
	if err != nil {
		return err
	}
	return errors.Join(
		WriteFile(filepath.Join(dir, CloudConfigFile), cloudConfig(r), overwrite),
		WriteFile(filepath.Join(dir, IntentsFile), intents, overwrite))
}

func cloudConfig(r *scan.Result) []byte {
	var b bytes.Buffer
	if r.Generated {
		b.WriteString("; " + generatedLabel + "\n")
	}
	b.WriteString("; Trimtab may resize these pools, once nothing else sets their counts: see docs/adopting.md.\n" +
		"; The scan cannot see LKE's autoscaler. If that has a higher minimum or maximum that you need, copy it here.\n" +
		"; Keep the token out of this file. The chart takes it from a Secret, and a program from LINODE_TOKEN.\n[global]\n")
	if r.ClusterID == 0 {
		b.WriteString("; The nodes' names do not give the cluster's number, so fill it in.\nlke-cluster-id =\n")
	} else {
		fmt.Fprintf(&b, "lke-cluster-id = %d\n", r.ClusterID)
	}
	var ids []string
	var sections bytes.Buffer
	for _, p := range r.Pools {
		if p.ID == 0 {
			fmt.Fprintf(&sections, "\n; Nodes of the type %s (%d) name no pool. Add their pool to adopt-pools.\n", oneLine(p.Type), p.Nodes)
		} else if id := strconv.Itoa(p.ID); !slices.Contains(ids, id) {
			ids = append(ids, id)
			fmt.Fprintf(&sections, "\n; It has %d of %s now.\n[pool %q]\n", p.Nodes, oneLine(p.Type), id)
			if p.SafeMinSize > p.MinSize {
				fmt.Fprintf(&sections, "; Nodes are packed by requests. The scan's saving needs %d here, which is safe only once the workloads\n"+
					"; that its report names under NoRequests or LowRequests request what they use.\n", p.MinSize)
			}
			fmt.Fprintf(&sections, "min-size = %d\nmax-size = %d\n", p.SafeMinSize, p.MaxSize)
		}
	}
	fmt.Fprintf(&b, "; Any other pool is left alone.\nonly-owned-pools = true\nadopt-pools = %s\n%s", strings.Join(ids, ", "), &sections)
	return b.Bytes()
}

func intents(r *scan.Result) ([]byte, error) {
	var b bytes.Buffer
	if r.Generated {
		b.WriteString("# " + generatedLabel + "\n")
	}
	b.WriteString("# These intents only observe until you set active to true: see docs/from-hpa.md.\n" +
		"# Use kubectl create -f, which leaves alone any intent that you have already.\n")
	taken := map[string]bool{}
	for i := range r.Workloads {
		w := &r.Workloads[i]
		if w.Intent == nil {
			continue
		}
		name := w.Name
		if taken[w.Namespace+"/"+name] {
			name += "-" + strings.ToLower(w.Kind)
		}
		taken[w.Namespace+"/"+name] = true
		text, err := yaml.Marshal(v1alpha1.Intent{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "Intent"},
			ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}, Spec: *w.Intent,
		})
		if err != nil {
			return nil, err
		}
		b.WriteString("---\n")
		for _, comment := range comments(w) {
			b.WriteString("# " + oneLine(comment) + "\n")
		}
		b.Write(bytes.Replace(text, []byte("  objectives: null\n"), nil, 1))
	}
	return b.Bytes(), nil
}

func comments(w *scan.Workload) (all []string) {
	if w.HPA != "" {
		all = append(all, "The bounds are those of the HPA "+w.HPA+".")
	}
	if l := w.Latency; l != nil {
		all = append(all, fmt.Sprintf("Its p95 in %s has kept within %g ms, at up to %.3g requests a second on a pod. Write your own objective if you have one.",
			w.Metrics, l.Objective, l.PerPod))
	}
	for _, note := range w.Notes {
		all = append(all, "Note: "+note+".")
	}
	return all
}
