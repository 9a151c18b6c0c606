package dom

import (
	"cmp"
	"slices"
)

// align finds a long common subsequence. For each item of after it gives the index of its match in before, or -1.
// Items that occur once on each side anchor it, which takes little time and keeps like rows from being confused.
func align[K comparable](before, after []K) []int {
	matches := slices.Repeat([]int{-1}, len(after))
	var between func(i, iEnd, j, jEnd, depth int)
	between = func(i, iEnd, j, jEnd, depth int) {
		for ; i < iEnd && j < jEnd && before[i] == after[j]; i, j = i+1, j+1 {
			matches[j] = i
		}
		for ; i < iEnd && j < jEnd && before[iEnd-1] == after[jEnd-1]; iEnd, jEnd = iEnd-1, jEnd-1 {
			matches[jEnd-1] = iEnd - 1
		}
		const maxDepth = 16
		if i == iEnd || j == jEnd || depth == maxDepth {
			return
		}
		anchors := longestRising(uniquePairs(before[i:iEnd], after[j:jEnd]))
		iStart, jStart := i, j
		for _, anchor := range anchors {
			between(i, iStart+anchor.before, j, jStart+anchor.after, depth+1)
			matches[jStart+anchor.after] = iStart + anchor.before
			i, j = iStart+anchor.before+1, jStart+anchor.after+1
		}
		if anchors != nil {
			between(i, iEnd, j, jEnd, depth+1)
		}
	}
	between(0, len(before), 0, len(after), 0)
	return matches
}

type indexPair struct{ before, after int }

// uniquePairs is in the order of after.
func uniquePairs[K comparable](before, after []K) (pairs []indexPair) {
	type occurrence struct{ before, after, index int }
	seen := make(map[K]occurrence, len(before))
	for i, key := range before {
		seen[key] = occurrence{before: seen[key].before + 1, index: i}
	}
	for _, key := range after {
		o := seen[key]
		o.after++
		seen[key] = o
	}
	for j, key := range after {
		if o := seen[key]; o.before == 1 && o.after == 1 {
			pairs = append(pairs, indexPair{o.index, j})
		}
	}
	return pairs
}

// longestRising keeps the most pairs that are in the order of before too.
func longestRising(pairs []indexPair) []indexPair {
	if len(pairs) == 0 {
		return nil
	}
	var ends []int // for each length, the pair that ends the lowest run of that length
	previous := make([]int, len(pairs))
	for n, pair := range pairs {
		length, _ := slices.BinarySearchFunc(ends, pair.before, func(end, before int) int { return cmp.Compare(pairs[end].before, before) })
		if length > 0 {
			previous[n] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, n)
		}
		ends[length] = n
	}
	kept := make([]indexPair, len(ends))
	for at, n := len(ends)-1, ends[len(ends)-1]; at >= 0; at, n = at-1, previous[n] {
		kept[at] = pairs[n]
	}
	return kept
}
