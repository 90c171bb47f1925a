package main

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

// flagValues holds values by flag name, in command-line syntax. As a kong.Resolver it supplies the flags that the
// command line omits.
type flagValues map[string]string

func (s flagValues) Validate(*kong.Application) error { return nil }

func (s flagValues) Resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if value, ok := s[flag.Name]; ok {
		return value, nil
	}
	return nil, nil
}

// replaceDefaults makes s the only source of the stored flags that the command line omits: a flag that s leaves unset
// stays unset, whatever its current default.
func (s flagValues) replaceDefaults(parsed *kong.Context) {
	for _, flag := range parsed.Flags() {
		if _, isStored := storedFlags[flag.Name]; isStored && s[flag.Name] == "" {
			flag.HasDefault = false
			flag.Target.SetZero()
		}
	}
	parsed.AddResolver(s)
}

// listChanged returns the flags of a group whose parsed values differ from s, each with its value in s.
func (s flagValues) listChanged(parsed *kong.Context, group flagGroup) (flags []string) {
	for _, flag := range parsed.Flags() {
		switch previous := s[flag.Name]; {
		case storedFlags[flag.Name].group != group || previous == formatFlagValue(flag):
		case previous == "":
			flags = append(flags, "no --"+flag.Name)
		default:
			flags = append(flags, fmt.Sprintf("--%s=%s", flag.Name, previous))
		}
	}
	return flags
}

// formatFlagValue returns a flag's value in command-line syntax, or "" if the flag is unset.
func formatFlagValue(flag *kong.Flag) string {
	switch v := flag.Target; {
	case v.IsZero() && !flag.HasDefault:
		return ""
	case v.Kind() == reflect.Slice:
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(v), "[]"), " ", ",")
	default:
		return fmt.Sprint(reflect.Indirect(v))
	}
}
