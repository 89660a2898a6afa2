package output

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/trimtab-go/trimtab/internal/scan"
)

const lineWidth = 110

// Text writes the report for a terminal. The bills come last, where they stay in view.
func Text(out io.Writer, r *scan.Result) error {
	var b bytes.Buffer
	v := viewOf(r)
	if v.Label != "" {
		fmt.Fprintf(&b, "%s\n\n", v.Label)
	}
	v.writeWorkloads(&b)
	if len(r.Blockers) > 0 {
		b.WriteString("What keeps nodes from going, when the load is lowest\n")
		for _, blocker := range r.Blockers {
			fmt.Fprintf(&b, "  %s keeps %d ($%.0f a month)\n", blocker.Reason, blocker.Nodes, blocker.Dollars)
			for _, detail := range details(blocker) {
				wrap(&b, "    ", detail)
			}
			wrap(&b, "    ", blocker.Advice)
		}
		b.WriteString("\n")
	}
	if len(r.Gaps) > 0 {
		b.WriteString("What the scan could not see\n")
		for _, each := range r.Gaps {
			wrap(&b, "  ", string(each.Cause)+": "+each.Message)
		}
		b.WriteString("\n")
	}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "BILL\t%10s\tCONFIDENCE\tBASIS\n", "A MONTH")
	for _, f := range v.Figures {
		if f.Part {
			f.Name = "  " + f.Name
		}
		fmt.Fprintf(table, "%s\t%10s\t%s\t%s\n", f.Name, f.Amount, f.Confidence, f.Basis)
	}
	table.Flush()
	b.WriteString("\n")
	wrap(&b, "", v.Scope)
	wrap(&b, "", v.Headline)
	wrap(&b, "", v.Label)
	_, err := b.WriteTo(out)
	return err
}

func (v *view) writeWorkloads(b *bytes.Buffer) {
	if len(v.Rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tHPA\tINTENT\tMEAN REPLICAS\tCPU A POD\tMEMORY A POD\tMISSED MIN\tCONFIDENCE")
	for _, r := range v.Rows {
		hpa := "-"
		if r.HPA != "" {
			hpa = "yes"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Title, hpa, r.Plan, r.Replicas, r.CPU, r.Memory, r.Missed, r.Confidence)
	}
	table.Flush()
	b.WriteString("\n")
	wrap(b, "", v.Legend)
	for _, r := range v.Rows {
		if len(r.Notes) > 0 {
			wrap(b, "  ", r.Title+": "+strings.Join(r.Notes, "; ")+".")
		}
	}
	b.WriteString("\n")
}

// wrap writes a paragraph, or nothing for an empty one. The later lines of an indented one hang.
func wrap(b *bytes.Buffer, indent, text string) {
	line := ""
	for word := range strings.FieldsSeq(oneLine(text)) {
		switch {
		case line == "":
			line = indent + word
		case len(line)+1+len(word) > lineWidth:
			b.WriteString(line + "\n")
			line = indent + indent[:min(len(indent), 2)] + word
		default:
			line += " " + word
		}
	}
	if line != "" {
		b.WriteString(line + "\n")
	}
}
