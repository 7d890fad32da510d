package main

import (
	_ "embed"
	"fmt"
	"os"
	"strings"

	"github.com/confd/confd/internal/settings"
)

// completion prints the script for the shell that the command's word names.
func (a *app) completion() (int, error) {
	script := bashCompletion
	if a.Args[0] == "zsh" {
		script = zshCompletion
	}
	_, err := os.Stdout.WriteString(script())
	return 0, err
}

// valueKind sorts the flags by how their value is completed.
func valueKind(f settings.Flag) string {
	switch {
	case f.Words != nil:
		return "words"
	case f.Arg == "FILE" || f.Arg == "PATH":
		return "file"
	case f.Arg == "DIR":
		return "folder"
	}
	return ""
}

// fillCompletion puts in what both scripts need, and the parts that are given as old, new pairs.
func fillCompletion(script string, parts ...string) string {
	var commands, valued []string
	for _, c := range settings.Commands() {
		commands = append(commands, c.Name)
	}
	for _, f := range settings.Flags() {
		if f.Arg != "" {
			valued = append(valued, "-"+f.Name)
		}
	}
	return strings.NewReplacer(append(parts,
		"@COMMANDS@", strings.Join(commands, " "), "@COMMAND@", strings.Join(commands, "|"),
		"@ACTIONS@", strings.Join(settings.RolloutActions(), " "),
		"@BACKENDS@", strings.Join(settings.Backends(), " "), "@VALUED@", strings.Join(append(valued, "-n"), "|"),
	)...).Replace(script)
}

// valueCases returns the arms of a case statement, given the action for each kind of value.
func valueCases(actions map[string]string) string {
	var arms strings.Builder
	for _, f := range settings.Flags() {
		if action, ok := actions[valueKind(f)]; ok {
			fmt.Fprintf(&arms, "\t\t-%s) %s ;;\n", f.Name, strings.Replace(action, "@WORDS@", strings.Join(f.Words, " "), 1))
		}
	}
	return arms.String()
}

func bashCompletion() string {
	var names []string
	for _, f := range settings.Flags() {
		names = append(names, f.Name)
	}
	return fillCompletion(bashScript, "@FLAGS@", strings.Join(names, " "), "@VALUES@\n", valueCases(map[string]string{
		"words": `_confd_offer "" @WORDS@`, "file": "_confd_paths -f", "folder": "_confd_paths -d",
	}))
}

func zshCompletion() string {
	entry := func(name, help string) string {
		return "\t\t'" + name + ":" + strings.ReplaceAll(help, "'", `'\''`) + "'\n"
	}
	var commands, flags string
	for _, c := range settings.Commands() {
		commands += entry(c.Name, c.Help)
	}
	for _, f := range settings.Flags() {
		flags += entry("-"+f.Name, f.Help)
	}
	return fillCompletion(zshScript, "@COMMAND-HELP@\n", commands, "@FLAG-HELP@\n", flags, "@VALUES@\n", valueCases(map[string]string{
		"words": "compadd @WORDS@", "file": "_files", "folder": "_files -/",
	}))
}

// bashScript needs neither the bash-completion package nor more than macOS's bash 3.2.
// File names never pass through compgen -W, which would run what they hold.
//
//go:embed completion.bash
var bashScript string

//go:embed completion.zsh
var zshScript string
