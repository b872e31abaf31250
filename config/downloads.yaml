# Upstream files, by their path below the data folder. A file that is already there is not downloaded.
downloads:
  rnnlg/data/original/tv/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/tv/train.json
    checksum: sha256:61f102e332eaba7ffff6f084b4a8029dee41a85238f26a3361221879ba411ded
  rnnlg/data/original/tv/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/tv/valid.json
    checksum: sha256:f8ec70310478835e825015f3d07a569daffb3bc5f5edefa613f497804d0ce6c8
  rnnlg/data/original/tv/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/tv/test.json
    checksum: sha256:06cc6aeef5062c3459c68d7a866b79b2579e1f24b1be52f1bde44767cedd3b00
  rnnlg/data/original/hotel/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/hotel/train.json
    checksum: sha256:f933b294fcd32d401602abb39d22bc6a360946672132c2b2079e95ccc2e46f9d
  rnnlg/data/original/hotel/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/hotel/valid.json
    checksum: sha256:d8ce28f0e4e7e108f349153a7d8f7f72010ce97f2c4de633fe9b5b38cab86108
  rnnlg/data/original/hotel/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/hotel/test.json
    checksum: sha256:4d0b6dc1da1efd4aabec39a45815aac5f0251c636a6a4a7a51cc2f70cec819b3
  rnnlg/data/original/laptop/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/laptop/train.json
    checksum: sha256:4e715edeb1a4f70c859b681f18e1798b92d82ca685d65cfaf25c467243b5f409
  rnnlg/data/original/laptop/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/laptop/valid.json
    checksum: sha256:00d4f13ce2c0661188479463355c244dcf7f9cc27ce2d99dc1029823e9ad6843
  rnnlg/data/original/laptop/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/laptop/test.json
    checksum: sha256:787237205d301f574d3642e76766f4b6a5d91851a17d0faaf0b68c52daa9944b
  rnnlg/data/original/restaurant/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/restaurant/train.json
    checksum: sha256:c59ea956404dc4512a430a06c48412a9bde72c30bd92a78e649312c9075f2fca
  rnnlg/data/original/restaurant/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/restaurant/valid.json
    checksum: sha256:4061af548f50fc1a5ed63c5763b021e08a1b167919fcbceccbba40e4a696801d
  rnnlg/data/original/restaurant/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/restaurant/test.json
    checksum: sha256:e52a84edf121d46a0cbfec66a211f24ccc3e2dd4043317639200904a206c3f9b
  e2e/trainset.csv:
    url: https://raw.githubusercontent.com/tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264/trainset.csv
    checksum: sha256:f27d48df45815288ab15619d47a79028c300fbb7f42e373668aba0b98c1d57c6
  e2e/devset.csv:
    url: https://raw.githubusercontent.com/tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264/devset.csv
    checksum: sha256:fc26b78cdb849c80545f513b223d1e051138b43882eeb79e3eb153e689c864f9
  e2e/testset_w_refs.csv:
    url: https://raw.githubusercontent.com/tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264/testset_w_refs.csv
    checksum: sha256:edc8db685e39bb9824d5bd70c18b1c9b0412d14b527aa960e2d1c8251ee15ccd
  sgd/train/dialogues_004.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_004.json
    checksum: sha256:4f4aa821e01d7d9efd44c2e89264d37e428045e7058bf3b3c6be0eaec09eddce
  sgd/train/dialogues_005.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_005.json
    checksum: sha256:e19563efc34dead580435331d39ec3183c79230fa361b2e2d79035af242dd90b
  sgd/train/dialogues_008.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_008.json
    checksum: sha256:36614c125ce310dd162b62d624b8bcd117053cf727978458b6c36b6592f6e757
  sgd/train/dialogues_009.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_009.json
    checksum: sha256:d8cc086374bbce168a03169341687eaa9f886fe25f8b8dd5bd6832f6f441951d
  sgd/train/dialogues_010.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_010.json
    checksum: sha256:d8658cd35bd4b6d274720d14308ec721f238d70cc37ea947c38f9d83a0267c1b
  sgd/train/dialogues_011.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_011.json
    checksum: sha256:66f7eb72a46fa379d85e53ae607e5920a4fa14a4a99765d91ee67f3675fdf4d7
  sgd/train/dialogues_012.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_012.json
    checksum: sha256:483b09fc9ad3d5b7285d2e1bc44057f1286ea3e73d7ff191fcec5e1acb364412
  sgd/train/dialogues_014.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_014.json
    checksum: sha256:5cd6cc68c676a2546a3312eda0f29be170ab5f0d6c602c9548ffa2c095037c7b
  sgd/train/dialogues_015.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_015.json
    checksum: sha256:b698e8db9b0898186453ec9fcec5f80ab043cfe301447d28dc577e99bd3acfd3
  sgd/dev/dialogues_006.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/dev/dialogues_006.json
    checksum: sha256:20140828f25496461003140b67a5987d954109d9e14e12e472ed565ed2843bc3
  sgd/dev/dialogues_007.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/dev/dialogues_007.json
    checksum: sha256:d9af6ffcb69257ab3ce10e4637fc4d45d268094e55693b170a9b5b9d914dc611
  sgd/test/dialogues_002.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/test/dialogues_002.json
    checksum: sha256:b3b2a2596fad9146e96e4e1aa288f975332e2c7a3153bb2379d75e8d71c35a20
  taskmaster/TM-2-2020/data/flights.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/flights.json
    megabytes: 23
    checksum: sha256:86b37b5ae25f530fd18ced78800d30c3b54f7b34bb208ecb51842718f04e760b
  taskmaster/TM-2-2020/data/hotels.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/hotels.json
    megabytes: 23
    checksum: sha256:975b0242f1e37ea1ab94ccedd7e0d6ee5831599d5df1f16143e71110d6c6006a
  taskmaster/TM-2-2020/data/music.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/music.json
    megabytes: 9
    checksum: sha256:e5db60d6576fa010bef87a70a8b371d293d48cde8524c1d3ed7c3022f079d95d
  taskmaster/TM-2-2020/data/restaurant-search.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/restaurant-search.json
    megabytes: 21
    checksum: sha256:fb9735f89e7ebc7c877f976da4c30391af6a6277991b597c0755564657ff8f47
  taskmaster/TM-2-2020/data/sports.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/sports.json
    megabytes: 20
    checksum: sha256:8191531bfa5a8426b1508c396ab9886a19c7c620b443c436ec10d8d4708d0eac
  taskmaster/TM-1-2019/woz-dialogs.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-1-2019/woz-dialogs.json
    megabytes: 37
    checksum: sha256:cd3bc4e968487315d412c044d30af2bf0a4b33c3ef8b74c589f1e1fa832bf72f
  polyai/banking_data/train.csv:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/train.csv
    checksum: sha256:b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b
  polyai/banking_data/test.csv:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/test.csv
    checksum: sha256:d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d
  clinc/data/data_full.json:
    url: https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/data_full.json
    checksum: sha256:36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0
  top/train.tsv:
    url: https://raw.githubusercontent.com/waynewu6250/Multi-intent-dialoguer/8729df4c721e8dc45a14c84bdf4243228c875106/raw_datasets/top-dataset-semantic-parsing/train.tsv
    # No checksum is known. The URL names a commit, and the step records the file's SHA-256.
  top/eval.tsv:
    url: https://raw.githubusercontent.com/waynewu6250/Multi-intent-dialoguer/8729df4c721e8dc45a14c84bdf4243228c875106/raw_datasets/top-dataset-semantic-parsing/eval.tsv
    checksum: sha256:c02f0c5e2c598bc7927e8ba5e291793d6776e2e9c02d18eb45e6c372504d2a5b
  top/test.tsv:
    url: https://raw.githubusercontent.com/waynewu6250/Multi-intent-dialoguer/8729df4c721e8dc45a14c84bdf4243228c875106/raw_datasets/top-dataset-semantic-parsing/test.tsv
    checksum: sha256:3b4504355b36de9ae603084ee1712f9d0a71a1eec8749984c4743e4e41ba45d0
  polyai/span_extraction/dstc8/Buses_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Buses_1/train_0.json
    checksum: sha256:188e916bd6a312c64b0fbfbf85b07ec1227f6cdcf52031e258b7daff20d1b64e
  polyai/span_extraction/dstc8/Events_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Events_1/train_0.json
    checksum: sha256:0b1487785f6f2cea6319838a838c5fab5d0b2f61ec7cc0fe0f27219b4d4715f8
  polyai/span_extraction/dstc8/Homes_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Homes_1/train_0.json
    checksum: sha256:1b903cd371fb667c66954264b090aa3c9b6169c2525d50791acf03ea8ec65848
  polyai/span_extraction/dstc8/RentalCars_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/RentalCars_1/train_0.json
    checksum: sha256:40caaa615cc64b5a2de745f1a3d43e38329785ede9bb68640eeb0f49a104b08d
  polyai/span_extraction/dstc8/Buses_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Buses_1/test.json
    checksum: sha256:efc0f277f2e724a24d65de72f138ed54d02a25ca34e8108838474c4417d87bb0
  polyai/span_extraction/dstc8/Events_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Events_1/test.json
    checksum: sha256:141a7228b0db0059e0dc35bf8c75f159698e28ba9cd9369c6d97cfd8cd3a06c1
  polyai/span_extraction/dstc8/Homes_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Homes_1/test.json
    checksum: sha256:fc03c447864be0d3540e220aa25a7f015e60113c3684bf7f56b25bb006e6b0a1
  polyai/span_extraction/dstc8/RentalCars_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/RentalCars_1/test.json
    checksum: sha256:51476454e0d9c3749c683593804eb92048c26f8b7024a3b59f26ac2edebb7c0b
  atis/train/seq.in:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/train/seq.in
    checksum: sha256:3a670980841b21ab39088b2595efc17d487cdc45769c075a3e5f9458bba28c7f
  atis/train/seq.out:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/train/seq.out
    checksum: sha256:14c7131bd66562f797dbd7189bc7358f0cf354c6afb0785a9ab973c35b58f34c
  atis/dev/seq.in:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/dev/seq.in
    checksum: sha256:c7435b96e7948393608c34819628e863c5338f11ca68e8f896d2cc041d8e17f8
  atis/dev/seq.out:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/dev/seq.out
    checksum: sha256:83ccff3e36f83a993f8e5b5b82adf3256076f234abda4d784051381d7ac76922
  atis/test/seq.in:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/test/seq.in
    checksum: sha256:4b2119fc59c37f9398c6605db435d4f467505009e6ee3e5af04fed09f39dc397
  atis/test/seq.out:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/test/seq.out
    checksum: sha256:a4690d6bceadc06876d1ff99bc401744aa981cb321e598ae12a3859d7be53254
  mit_movie/engtrain.bio:
    url: https://raw.githubusercontent.com/pity4yeats/promptner/4e559efd00304c751121cc6238d3ef69a41a2c4a/data/mit-movie/engtrain.bio.txt
    checksum: sha256:f93607ad8851d73e5cded989d845b55c50ded4d92efe69bb967351beb0c5152c
    equivalents: [d4ba55b78aa60c1a75590e08bc4b0099ea7ac7f557d3d577c7d7c9014ea5a2a3]  # the tag first, as upstream has it
  mit_movie/engtest.bio:
    url: https://raw.githubusercontent.com/pity4yeats/promptner/4e559efd00304c751121cc6238d3ef69a41a2c4a/data/mit-movie/engtest.bio.txt
    checksum: sha256:323cf53a00dc8b218052ab1067a040d7e589fbdf6fa6048450dc611ef88f8aee
    equivalents: [70728280d79f2e439ac6a7b3a0ef8ee375faa12fe5c6167e93b10dc963698d68]  # the tag first, as upstream has it
  wikisql/data.tar.bz2:
    url: https://raw.githubusercontent.com/salesforce/WikiSQL/7857cfd8aefcc9823245c370f9e39ecd55745ea6/data.tar.bz2
    megabytes: 26
    checksum: sha256:755c728ab188e364575705c8641f3fafd86fb089cb8b08e8c03f01832aae0881
  qasrl/wiki1.train.qa:
    url: https://raw.githubusercontent.com/gabrielStanovsky/supervised-oie/2da92ca87fc7aa6ede2b1c1aa5be4220e472e95f/supervised-oie-benchmark/QASRL-full/wiki/wiki1.train.qa
    checksum: sha256:f927417e94e67b7ae17e33dd882989a5556d7ff37376f8bf5c78ece7d17a6c64
  qasrl/wiki1.dev.qa:
    url: https://raw.githubusercontent.com/gabrielStanovsky/supervised-oie/2da92ca87fc7aa6ede2b1c1aa5be4220e472e95f/supervised-oie-benchmark/QASRL-full/wiki/wiki1.dev.qa
    checksum: sha256:caa94beaaf22304422cdc1a2fd8732b1a47401c9555a81e1f4da81e0a7557a8b
  qasrl/wiki1.test.qa:
    url: https://raw.githubusercontent.com/gabrielStanovsky/supervised-oie/2da92ca87fc7aa6ede2b1c1aa5be4220e472e95f/supervised-oie-benchmark/QASRL-full/wiki/wiki1.test.qa
    checksum: sha256:b43a998344fbd520955fb8f0f7b3691ace363daa8628552cf5cf5c8d84df6cca
  cifar-100-python.tar.gz:
    url: https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz
    megabytes: 169
    checksum: md5:eb9058c3a382ffc7106e4002c42a8d85
  tiny-imagenet-200.zip:
    url: http://cs231n.stanford.edu/tiny-imagenet-200.zip
    megabytes: 248
    checksum: md5:90528d7ca1a48142e341f4ef8d21d0de
