// Work for the compiler: several seconds of templates and optimisation.
#include <iostream>
#include <map>
#include <regex>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
	std::map<std::string, std::vector<int>> places;
	std::regex pattern("a+b*");

	for (int i = 1; i < argc; i++) {
		if (std::regex_match(argv[i], pattern))
			places[argv[i]].push_back(i);
	}
	std::cout << places.size() << '\n';
}
