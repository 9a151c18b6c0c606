//go:build linux

package entrypoint

import (
	"fmt"
	"log/slog"
	"syscall"
	"time"
)

// Chromium's main process holds data for pages: up to 2 GiB of blobs, which no flag lowers, and writes that are not
// yet committed. Out of memory, the kernel would kill that process, and every tab and login with it. So the page to
// blame is ended first, which shows as the crash of its tab.
const (
	// The main process holds too much past this fraction of the container's memory, and past leastHogBytes in any case.
	hogShare, leastHogBytes = 4, 200 << 20
	// tightPercent of the container's memory must be in use too.
	tightPercent = 80
	// regrowth shows that its memory still grows after a page was ended. Freed memory is given back only slowly.
	regrowth = 32 << 20
	// brinkPercent leaves room for what a page can take between two looks.
	brinkPercent = 90
	// fillingThreads is how many of a page's workers may fill the memory at once, and still be seen in time.
	fillingThreads = 4

	// A container gets no event for its memory, so it is read as often as it could fill at this rate.
	fillPerMillisecond          = 2 << 20
	shortestPause, longestPause = 20 * time.Millisecond, time.Second
)

// killMemoryHogs runs until the browser has exited.
func killMemoryHogs(b *child, limit int64, log *slog.Logger) {
	tight, threshold := limit/100*tightPercent, max(limit/hogShare, leastHogBytes)
	var earlier map[int]int64
	var endedAt int64
	for pause := shortestPause; !closesWithin(b.exited, pause); {
		held, inUse := readCounter(procFS, fmt.Sprint(b.pid, "/status"), "RssAnon:")<<10, memoryInUse(cgroupFS)
		pause = timeToFill(max(threshold-held, tight-inUse))
		switch {
		case held < threshold:
			earlier, endedAt = nil, 0
		case earlier == nil:
			earlier, pause = rendererTimes(b.pid), shortestPause
		case inUse >= tight && held >= endedAt+regrowth:
			now := rendererTimes(b.pid)
			if pid := busiest(earlier, now); pid != 0 && syscall.Kill(pid, syscall.SIGKILL) == nil {
				log.Warn("ended a page that was filling the browser's memory", "heldMiB", held>>20, "limitMiB", limit>>20)
				earlier, endedAt = now, held
			}
		case held < endedAt+regrowth && inUse >= tight:
			pause = max(pause, 5*shortestPause)
		}
	}
}

// busiest returns the process that has worked most in between, or zero if none has. Chromium does not tell whose data
// it holds, and to send that much is work.
func busiest(earlier, now map[int]int64) (pid int) {
	var most int64
	for candidate, ticks := range now {
		if worked := ticks - earlier[candidate]; worked > most {
			pid, most = candidate, worked
		}
	}
	return pid
}

// rendererTimes returns the processor time of each renderer in a process group.
func rendererTimes(group int) map[int]int64 {
	times := map[int]int64{}
	for _, p := range processesOf(procFS, group) {
		if p.kind == renderer {
			times[p.pid] = p.ticks
		}
	}
	return times
}

// forestallGroupKill runs until the browser has exited. Out of memory, the kernel kills one process, as a rule the
// heaviest tab's, unless it was told to kill the whole container, as a kubelet tells it under cgroup v2. There that tab
// is ended just before, so that the other tabs and the logins last.
func forestallGroupKill(b *child, limit int64, log *slog.Logger) {
	brink := limit / 100 * brinkPercent
	ending := 0
	for pause := longestPause; !closesWithin(b.exited, pause); {
		if readCounter(cgroupFS, "memory.oom.group", "") == 0 {
			continue
		}
		held := unreclaimableMemory(cgroupFS)
		pause = timeToFill(brink-held) / fillingThreads
		switch {
		case held < brink:
			ending = 0
		case ending != 0 && syscall.Kill(ending, 0) == nil:
			// It takes a while to give its memory back, and no other should pay for that.
		default:
			if ending = heaviest(processesOf(procFS, b.pid)); ending != 0 && syscall.Kill(ending, syscall.SIGKILL) == nil {
				log.Warn("ended the heaviest page, as the memory was nearly full", "heldMiB", held>>20, "limitMiB", limit>>20)
			}
		}
	}
}

// heaviest returns the largest of the processes that pages fill and Chromium outlives, or zero if there is none.
func heaviest(processes []process) (pid int) {
	var most int64
	for _, p := range processes {
		if (p.kind == renderer || p.kind == gpuProcess) && p.pages > most {
			pid, most = p.pid, p.pages
		}
	}
	return pid
}

func timeToFill(bytes int64) time.Duration {
	return min(max(time.Duration(bytes/fillPerMillisecond)*time.Millisecond, shortestPause), longestPause)
}
