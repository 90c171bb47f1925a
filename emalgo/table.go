package emalgo

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

func (k Kind) String() string {
	switch k {
	case Regular:
		return "regular"
	case Held:
		return "fixed"
	case AtBoundary:
		return "at a boundary"
	case Unidentified:
		return "not identified"
	case AtInfinity:
		return "at infinity"
	}
	return fmt.Sprintf("Kind(%d)", int(k))
}

// String is a table of the estimates with their 95% intervals, followed by the measures of fit.
func (r *Result) String() string {
	if r == nil {
		return "<nil>"
	}
	var b strings.Builder
	if r.Status != Converged {
		fmt.Fprintf(&b, "NOT CONVERGED: %v.\n", r.Status)
	}

	namesByKind := map[Kind][]string{}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	writeRow := func(format string, cells ...any) { _, _ = fmt.Fprintf(table, format+"\n", cells...) }
	writeRow("Parameter\tEstimate\tStd. error\t2.5%%\t97.5%%\tMC error")
	for _, e := range r.Estimates {
		namesByKind[e.Kind] = append(namesByKind[e.Kind], e.Name)
		if e.Kind != Regular {
			writeRow("%s\t% #.5g\t\t\t\t%v", e.Name, e.Value, e.Kind)
			continue
		}
		lower, upper := e.Interval(0.95)
		writeRow("%s\t% #.5g\t%#.4g\t% #.4g\t% #.4g\t%.1e", e.Name, e.Value, e.StdErr, lower, upper, e.MCError)
	}
	_ = table.Flush() // a strings.Builder does not fail

	fmt.Fprintf(&b, "Log-likelihood %.3f ± %.3f, AIC %.2f, BIC %.2f\n", r.LogLik, r.LogLikError, r.AIC, r.BIC)
	fmt.Fprintf(&b, "Free parameters %d, independent groups %d, iterations %d\n",
		r.Free, r.Groups, max(len(r.Trace)-1, 0))
	if names := namesByKind[AtBoundary]; names != nil {
		fmt.Fprintf(&b, "The maximum is at a boundary in %s.\n", strings.Join(names, ", "))
	}
	if names := namesByKind[AtInfinity]; names != nil {
		fmt.Fprintf(&b, "The maximum is at infinity in %s.\n", strings.Join(names, ", "))
	}
	if names := namesByKind[Unidentified]; names != nil {
		fmt.Fprintf(&b, "The information is singular in %s.\n", strings.Join(names, ", "))
	}
	return b.String()
}
