package backends

import (
	"math/rand/v2"
	"time"
)

// returnWindow is the time over which daemons that have lost their store together come back to it.
const returnWindow = 4 * time.Second

// Stagger returns how long to wait before reading again a store that has ended a watch.
// It has ended those of a whole fleet at the same moment, and may be up again at once.
func Stagger() time.Duration { return rand.N(returnWindow) }
