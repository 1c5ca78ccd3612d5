module caslock

go 1.19
