package ir

// A Snapshot holds a copy of some variables, for rollback.
type Snapshot struct {
	Vars  []*Node
	Bytes []byte // the memory of Vars, one after another, as of the last Save
}

// Save copies the variables, and returns s. It allocates only the first time.
func (s *Snapshot) Save() *Snapshot {
	s.Bytes = s.Bytes[:0]
	for _, v := range s.Vars {
		s.Bytes = append(s.Bytes, v.Bytes()...)
	}
	return s
}

// Restore writes the copy back to the variables.
func (s *Snapshot) Restore() {
	rest := s.Bytes
	for _, v := range s.Vars {
		rest = rest[copy(v.Bytes(), rest):]
	}
}
