package template

import "text/template/parse"

// checkpoint is a place where a render can be stopped: the start of a loop's body, or
// either side of a template call or an include. text/template has no hook for that, but it writes
// even an empty text node, and the address of that node's spare byte tells which it is.
type checkpoint struct {
	pos     parse.Pos
	descent int
}

func (t *Template) newCheckpoint(pos parse.Pos, descent int) parse.Node {
	if t.checkpoints == nil {
		t.checkpoints = map[*byte]checkpoint{}
	}
	spare := make([]byte, 1)
	t.checkpoints[&spare[0]] = checkpoint{pos, descent}
	return &parse.TextNode{NodeType: parse.NodeText, Pos: pos, Text: spare[:0]}
}

// addCheckpoints adds them to list, which lies depth blocks deep in its template.
func (t *Template) addCheckpoints(list *parse.ListNode, depth int) {
	if list == nil {
		return
	}
	marked := make([]parse.Node, 0, len(list.Nodes))
	for _, node := range list.Nodes {
		if b := branch(node); b != nil {
			t.addCheckpoints(b.List, depth+1)
			t.addCheckpoints(b.ElseList, depth+1)
		}
		if n, ok := node.(*parse.RangeNode); ok {
			n.List.Nodes = append([]parse.Node{t.newCheckpoint(n.Pos, 0)}, n.List.Nodes...)
		}
		pos, calls := callIn(node)
		switch {
		case !calls:
			marked = append(marked, node)
		case branch(node) != nil: // break and continue would skip a checkpoint after it
			marked = append(marked, t.newCheckpoint(pos, 0), node)
		default:
			marked = append(marked, t.newCheckpoint(pos, depth), node, t.newCheckpoint(pos, -depth))
		}
	}
	list.Nodes = marked
}

// callIn finds where node, leaving aside its body, first calls a template or includes one.
func callIn(node parse.Node) (pos parse.Pos, found bool) {
	if b := branch(node); b != nil {
		node = b.Pipe
	}
	walk(node, func(n parse.Node) {
		id, ok := n.(*parse.IdentifierNode)
		if !found && (n.Type() == parse.NodeTemplate || ok && id.Ident == "include") {
			pos, found = n.Position(), true
		}
	})
	return pos, found
}
