package mnist_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sagd-go/sagd/datasets/mnist"
)

func Example() {
	data, err := mnist.Load("testdata/tiny")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(data.Train.Len(), "images of", data.Train.Rows, "×", data.Train.Cols)
	fmt.Println(data.Train.Float32().Data())
	// Output:
	// 2 images of 2 × 3
	// [0 0.2 0.4 0.6 0.8 1 1 1 1 0 0 0]
}

func ExampleFetch() {
	dir, err := mnist.Fetch(context.Background(), "")
	if err != nil {
		log.Fatal(err)
	}
	data, err := mnist.Load(dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(data.Train.Len(), data.Test.Len())
}
