//go:build linux

package entrypoint

import (
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

// process is one of Chromium's, as the kernel describes it.
type process struct {
	pid int
	// kind is the value of its --type. The main process has none.
	kind string
	// ticks is its processor time, and pages its resident memory.
	ticks, pages int64
}

const renderer, gpuProcess = "renderer", "gpu-process"

var typeFlag = regexp.MustCompile(`--type=([\w-]+)`)

// processesOf lists a process group.
func processesOf(proc fs.FS, group int) (found []process) {
	// The fields of /proc/PID/stat, counted from the one after the name.
	const groupField, userField, systemField, residentField = 2, 11, 12, 21
	entries, _ := fs.ReadDir(proc, ".") // What cannot be read has ended.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := fs.ReadFile(proc, entry.Name()+"/stat")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) <= residentField || fields[groupField] != strconv.Itoa(group) {
			continue
		}
		number := func(field int) int64 {
			n, _ := strconv.ParseInt(fields[field], 10, 64)
			return n
		}
		p := process{pid: pid, ticks: number(userField) + number(systemField), pages: number(residentField)}
		arguments, _ := fs.ReadFile(proc, entry.Name()+"/cmdline")
		if flag := typeFlag.FindSubmatch(arguments); flag != nil {
			p.kind = string(flag[1])
		}
		found = append(found, p)
	}
	return found
}
