def solve(numbers):
    return sum(a > b for index, a in enumerate(numbers) for b in numbers[index:])
