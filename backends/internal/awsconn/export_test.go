package awsconn

import "time"

func (c *Conn) SetTimeout(d time.Duration) { c.timeout = d }
