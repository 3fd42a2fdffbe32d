package manifest

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSparingAParseLosesNoMisreadLine(t *testing.T) {
	pieces := []string{"!", "&", "a", "1", "-", "_", "é", " ", "\n", "\r", "# ", `"`, "'",
		"k: ", "- ", "[", "]", ",", "|", "*", "---"}
	random, misread := rand.New(rand.NewPCG(1, 1)), 0
	for range 50_000 {
		text := ""
		for range 1 + random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		nodes, _ := decodeAll(text) // what does not parse has no such line
		want := misreadLines(nodes, text)
		if misread += len(want); !slices.Equal(MisreadLines(text), want) {
			t.Fatalf("%q gives %v, want %v", text, MisreadLines(text), want)
		}
	}
	if misread < 100 {
		t.Errorf("only %d texts were misread", misread)
	}
}
