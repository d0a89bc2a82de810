package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// decimalFlag is a whole number in base 10. The flag package's own would read 010, as `seq -w` writes it, as 8.
type decimalFlag[Number ~int | ~int64] struct{ target *Number }

// Decimal returns a flag that sets target, whose present value is the default.
func Decimal[Number ~int | ~int64](target *Number) pflag.Value {
	return decimalFlag[Number]{target}
}

func (d decimalFlag[Number]) Type() string   { return "int" }
func (d decimalFlag[Number]) String() string { return strconv.FormatInt(int64(*d.target), 10) }

func (d decimalFlag[Number]) Set(text string) error {
	number, err := strconv.Atoi(text)
	if err != nil {
		return errors.New("write a whole number")
	}
	*d.target = Number(number)
	return nil
}

// AddDecimals returns a flag's parser that appends to target. It takes whole numbers in base 10, with commas between them.
func AddDecimals(target *[]int) func(string) error {
	return func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			number, err := strconv.Atoi(text)
			if err != nil {
				return errors.New("write whole numbers with commas between them, such as 0,1")
			}
			*target = append(*target, number)
		}
		return nil
	}
}
