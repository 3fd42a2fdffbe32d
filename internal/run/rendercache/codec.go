package rendercache

import (
	"bytes"
	"encoding/gob"
	"sync"
)

// codec is a gob stream that has its types already. Describing and compiling those costs more than a small entry does,
// and the key of an entry names the build, so no entry needs its own.
type codec struct {
	stream  bytes.Buffer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

var codecs = sync.Pool{New: func() any {
	c := &codec{}
	c.encoder, c.decoder = gob.NewEncoder(&c.stream), gob.NewDecoder(&c.stream)
	_, _ = c.encoder.Encode(storedApp{}), c.decoder.Decode(&storedApp{}) // what fails here fails for each entry
	return c
}}

func (s *storedApp) encode() ([]byte, error) {
	c := codecs.Get().(*codec)
	defer codecs.Put(c)
	c.stream.Reset()
	err := c.encoder.Encode(s)
	return bytes.Clone(c.stream.Bytes()), err
}

func (s *storedApp) decode(data []byte) error {
	c := codecs.Get().(*codec)
	c.stream.Reset()
	c.stream.Write(data)
	if err := c.decoder.Decode(s); err != nil {
		return err // and the stream is dropped
	}
	codecs.Put(c)
	return nil
}
