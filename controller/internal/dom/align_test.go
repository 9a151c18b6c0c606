package dom

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAlignMatchesEqualItemsInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		before := random.Perm(random.IntN(40))
		after := slices.DeleteFunc(slices.Clone(before), func(int) bool { return random.IntN(4) == 0 })
		staying := len(after)
		for range random.IntN(6) {
			after = slices.Insert(after, random.IntN(len(after)+1), -1)
		}
		matched, last := 0, -1
		for j, i := range align(before, after) {
			if i < 0 {
				continue
			}
			if i <= last || before[i] != after[j] {
				t.Fatalf("%v and %v: item %d was matched with %d", before, after, j, i)
			}
			matched, last = matched+1, i
		}
		if matched != staying {
			t.Fatalf("%v and %v: matched %d of %d", before, after, matched, staying)
		}
	}
}
